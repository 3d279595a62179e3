"""Temporary folders that do not pile up when their processes are killed."""

import contextlib
import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from compatrix.system.hashing import digest


@contextlib.contextmanager
def temporary_folder() -> Iterator[Path]:
    """It is locked while in use. Those that killed processes left are removed first."""
    # A lock on a shared disk may hold on one host only.
    prefix = f"compatrix-{digest(os.uname().nodename)[:8]}-"
    for folder in Path(tempfile.gettempdir()).glob(f"{prefix}*"):
        with contextlib.suppress(OSError):
            # An empty one may be so new that it is not yet locked.
            if any(folder.iterdir()):
                with _locked(folder):
                    shutil.rmtree(folder)
    with contextlib.ExitStack() as locks, tempfile.TemporaryDirectory(prefix=prefix) as name:
        # Where the disk has no locks, no other process can get one either.
        with contextlib.suppress(OSError):
            locks.enter_context(_locked(Path(name)))
        yield Path(name)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
