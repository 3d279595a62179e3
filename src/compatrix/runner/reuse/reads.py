"""What a step read outside its environment, and whether that record is whole."""

import functools
import logging
import os
import stat
from collections.abc import Mapping

from compatrix.runner.plan import StepCall
from compatrix.system.hashing import digest, file_digest
from compatrix_sdk.protocol import Trace

_log = logging.getLogger(__name__)
#: File systems stamp files by a clock that lags a little.
_CLOCK_SLACK = 0.02


def record_reads(call: StepCall, trace: Trace | None, began: float) -> dict[str, str] | None:
    """Each use of a path, such as `opened /data/x`, with a hash. None if there may be others."""
    declared = not call.loads_case or bool(call.case and call.case.header.self_contained)
    if trace is None:
        return {} if declared else _doubt(call, "nothing watched it to its end")
    if trace["doubt"] and not declared and not call.fingerprint:
        return _doubt(call, trace["doubt"])
    uses = [f"opened {path}" for path in trace["opened"]]
    # A command's hash covers its folder's files, whose times are new in every checkout.
    listed = "searched" if call.case and call.case.argv else "listed"
    uses += [f"{listed} {path}" for path in trace["listed"]]
    if not declared and not call.fingerprint:
        uses += [f"statted {path}" for path in trace["statted"]]
    reads = {}
    for use in uses:
        how, _, path = use.partition(" ")
        reads[use] = _digest_of(use)
        # After hashing, so that an edit at any moment since the start is seen.
        if _changed_since(how, path, began - _CLOCK_SLACK):
            reads[use] = "unknown, as it changed while the step ran"
    return reads


def first_change(reads: Mapping[str, str]) -> str | None:
    """The first use whose path is no longer as it was."""
    for use, expected in reads.items():
        if _digest_of(use) != expected:
            return use
    return None


def _doubt(call: StepCall, reason: str) -> dict[str, str] | None:
    _log.debug("%s in %s will have to run again: %s", call.step.name, call.cell.id, reason)
    return None


def _digest_of(use: str) -> str:
    how, _, path = use.partition(" ")
    try:
        status = os.stat(path)
        link = os.readlink(path) if os.path.islink(path) else ""
        if how == "listed":
            return _listing_digest(path)
        if how == "searched":
            return digest(sorted(set(os.listdir(path)) - {"__pycache__"}))
    except (OSError, ValueError):
        return ""
    if not stat.S_ISREG(status.st_mode):
        return digest(stat.S_IFMT(status.st_mode), link)
    if how == "statted":
        return digest(status.st_mode, status.st_size, status.st_mtime_ns, link)
    content = _content_digest(path, status.st_ino, status.st_ctime_ns, status.st_size)
    return f"{content} {status.st_mode & stat.S_IRWXU:o}"


def _listing_digest(folder: str) -> str:
    """With each file's size and time, which os.scandir gives without a word to the tracer."""
    entries = []
    for entry in os.scandir(folder):
        if entry.is_file():
            entries.append(f"{entry.name} {entry.stat().st_size} {entry.stat().st_mtime_ns}")
        elif entry.name != "__pycache__":
            entries.append(entry.name)
    return digest(sorted(entries))


@functools.lru_cache(maxsize=4096)
def _content_digest(path: str, inode: int, changed: int, size: int) -> str:
    """A checkpoint that every check reads is hashed once."""
    return file_digest(path)


def _changed_since(how: str, path: str, moment: float) -> bool:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        # It may have been there when it was opened, and then its folder shows the removal.
        folder = os.path.dirname(path)
        return how == "opened" and os.path.isdir(folder) and os.stat(folder).st_mtime > moment
    if stat.S_ISDIR(status.st_mode) and how not in ("listed", "searched"):
        return False
    return status.st_ctime > moment
