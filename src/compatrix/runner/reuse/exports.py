"""Keeps handed-on folders from piling up: only the latest of each step's outlives a run."""

import shutil
import time

from compatrix.runner.execute.launcher import handovers
from compatrix.runner.plan import StepCall
from compatrix.sources.lock import Lock
from compatrix.system import cache
from compatrix.system.files import write_atomic
from compatrix.system.hashing import digest

_KEPT_SECONDS = 14 * 24 * 3600
_KEPT_BYTES = 4 * 2**30


def note_latest(call: StepCall, lock: Lock, handover: str) -> None:
    """This folder replaces what the same step made of the same case before its last edit."""
    if call.items and len(call.items) > 1:
        # No item is reused, and every later run would have to measure their thousands of files.
        return
    case = call.case.path if call.case else None
    name = digest(call.step.name, case, call.options, call.items, lock.id)
    write_atomic(cache.folder("latest-exports") / name, handover)


def sweep() -> None:
    """Remove the folders that were replaced, and then the oldest until the rest are small."""
    with cache.locked("cache", wait=False) as alone:
        # Another run may be using any of them.
        if not alone:
            return
        notes = [(note.stat().st_mtime, note) for note in cache.folder("latest-exports").iterdir()]
        kept: set[str] = set()
        size = 0
        for made, note in sorted(notes, reverse=True):
            name = note.read_text()
            if name not in kept:
                size += cache.size(handovers() / name)
            if size <= _KEPT_BYTES and time.time() - made < _KEPT_SECONDS:
                kept.add(name)
            else:
                note.unlink()
        for folder in handovers().iterdir():
            if folder.name not in kept:
                shutil.rmtree(folder, ignore_errors=True)
