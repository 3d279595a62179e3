"""Runs a step on many items in one process, and reports each as it starts and ends."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from typing import Iterator

from compatrix_sdk import Job, Outcome
from compatrix_sdk.items import items_of

from .step import flush, load_step, run_step, run_to_verdict

_MAX_LOG_BYTES = 64 * 1024


def run_items(job: Job) -> None:
    # A step or a case that does not load fails once, and not for each item.
    load_step(job.data)
    values = items_of(job) if job.data["loads_case"] else None
    with _output_to(job.data["item_log"]) as log:
        for name in job.data["items"] or []:
            item = job.for_item(name)
            if values is None:
                _run_item(item, log)
            elif name in values:
                item.options["item"] = values[name]
                _run_item(item, log)
            else:
                cause = "items() did not give it this time; its names must not vary"
                item.tell({"outcome": Outcome.BLOCKED, "cause": cause})


def _run_item(item: Job, log: int) -> None:
    os.ftruncate(log, 0)
    os.makedirs(item.handover, exist_ok=True)
    os.chdir(item.cwd)
    item.tell({"started": True})
    began = time.monotonic()
    # With no handler the alarm ends the process, even inside native code.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, item.data["timeout"])
    event = run_to_verdict(item, run_step)
    signal.setitimer(signal.ITIMER_REAL, 0)
    flush()
    start = max(0, os.fstat(log).st_size - _MAX_LOG_BYTES)
    event["log"] = os.pread(log, _MAX_LOG_BYTES, start).decode(errors="replace")
    event["seconds"] = time.monotonic() - began
    item.tell(event)
    # Only an empty folder goes.
    with contextlib.suppress(OSError):
        os.rmdir(item.handover)


@contextlib.contextmanager
def _output_to(path: str) -> Iterator[int]:
    """Send stdout and stderr to a file, where the runner finds them if an item crashes."""
    flush()
    saved = os.dup(1)
    log = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    try:
        yield log
    finally:
        flush()
        os.dup2(saved, 1)
        os.dup2(saved, 2)
