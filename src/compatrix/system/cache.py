"""The folder of things that can be rebuilt, and the file locks that let runs share it."""

import functools
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
import portalocker
from portalocker import LockFlags

from compatrix.errors import MachineError
from compatrix.system.processes import pause

#: The file that marks a folder as complete. It is written last and removed first.
READY = ".compatrix-ready"


def root() -> Path:
    """Everything lives under one folder of our own, so `clean` can touch nothing else."""
    chosen = os.environ.get("COMPATRIX_CACHE_DIR") or platformdirs.user_cache_dir("compatrix")
    return _root_in(os.path.abspath(os.path.expanduser(chosen)))


@functools.cache
def _root_in(chosen: str) -> Path:
    return Path(chosen).resolve() / "compatrix-1"


def folder(*parts: str) -> Path:
    path = root().joinpath(*parts)
    with _writing():
        path.mkdir(parents=True, exist_ok=True)
    return path


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MachineError(
            f"cannot write to the cache at {root()}: {error.strerror} (see COMPATRIX_CACHE_DIR)"
        ) from None


@contextmanager
def scratch() -> Iterator[Path]:
    """A private temporary folder. One that a kill leaves behind goes with the next sweep."""
    # Solving alone is no run, and another process must not sweep or clean under it either.
    with locked("cache", shared=True):
        path = Path(tempfile.mkdtemp(dir=folder("tmp")))
        try:
            yield path
        finally:
            shutil.rmtree(path, ignore_errors=True)


@contextmanager
def locked(name: str, *, shared: bool = False, wait: bool = True) -> Iterator[bool]:
    """Hold a lock between threads and processes. Yields False if it is taken and not `wait`."""
    with _writing():
        handle = (folder("locks") / name).open("a")
    mode = LockFlags.SHARED if shared else LockFlags.EXCLUSIVE
    with handle:
        # Never blocking, so that an interrupt can end the wait.
        while True:
            try:
                portalocker.lock(handle, mode | LockFlags.NON_BLOCKING)
                held = True
            except portalocker.AlreadyLocked:
                held = False
            if held or not wait:
                break
            pause(0.02)
        yield held


@contextmanager
def in_use() -> Iterator[None]:
    """Keep `clean` away while a run lasts."""
    with locked("cache", wait=False) as alone:
        if alone:
            shutil.rmtree(root() / "tmp", ignore_errors=True)
    with locked("cache", shared=True):
        yield


def size(*paths: Path) -> int:
    """Bytes on disk under these folders, counting a hard-linked file once."""
    seen: set[int] = set()
    total = 0
    pending = [str(path) for path in paths]
    while pending:
        try:
            with os.scandir(pending.pop()) as entries:
                for entry in entries:
                    if entry.inode() in seen:
                        continue
                    seen.add(entry.inode())
                    total += entry.stat(follow_symlinks=False).st_blocks * 512
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
        except OSError:
            continue
    return total


def clear() -> int:
    """Empty the cache, and return the bytes that it held."""
    if not root().exists():
        return 0
    with locked("cache", wait=False) as alone:
        if not alone:
            raise MachineError(f"a run is using the cache at {root()}; clean when it has ended")
        held = size(root())
        # Markers go first, so that a clean cut short leaves nothing that looks whole.
        for marker in root().glob(f"*/*/{READY}"):
            marker.unlink()
        for child in root().iterdir():
            if child.is_symlink():
                child.unlink()
            elif child.name != "locks" and child.is_dir():
                shutil.rmtree(child)
        return held
