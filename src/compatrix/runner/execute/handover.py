"""The folders that steps hand on, each kept under the hash of its content."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

from compatrix.system.hashing import digest, sha256_of

_MAX_REWRITTEN_BYTES = 2**26


def keep(folder: Path, store: Path, prefix: Path) -> str | None:
    """Move a step's folder into the store, and return its name there. None if it is empty."""
    entries = sorted(_entries(folder, "", prefix))
    if not entries:
        return None
    name = digest(entries)
    try:
        os.rename(folder, store / name)
    except OSError:
        # Another step has left the very same files.
        if not (store / name).is_dir():
            raise
    return name


def _entries(folder: Path, inside: str, prefix: Path) -> list[tuple[str, str]]:
    """A file that cannot be read raises, as two such files would get one hash."""
    entries = []
    for path in folder.iterdir():
        name = inside + path.name
        if path.is_dir():
            entries.append((f"{name}/", ""))
            entries += _entries(path, f"{name}/", prefix)
        elif path.suffix == ".onnx" and path.stat().st_size < _MAX_REWRITTEN_BYTES:
            # The exporter notes each node's stack trace, which names the environment.
            data = path.read_bytes().replace(bytes(prefix), b"")
            entries.append((name, hashlib.sha256(data).hexdigest()))
        else:
            entries.append((name, sha256_of(path)))
    return entries
