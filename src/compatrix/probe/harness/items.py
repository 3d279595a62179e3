"""Runs a step on many items in one process, and reports each as it starts and ends."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from typing import Callable, Iterator

from compatrix_sdk import Job, Outcome, Verdict
from compatrix_sdk.items import values_of

from .step import flush, load_step, run_step, run_to_verdict

_MAX_LOG_BYTES = 64 * 1024


def run_items(job: Job) -> None:
    # A step or a case that does not load fails once, and not for each item.
    load_step(job.data)
    values = values_of(job) if job.data["loads_case"] else None

    def work(item: Job) -> None:
        if values is not None:
            if item.item not in values:
                cause = "items() did not give it this time; its names must not vary"
                raise Verdict(Outcome.BLOCKED, cause)
            item.options["item"] = values[item.item]
        run_step(item)

    with _output_to(job.data["item_log"]) as log:
        for name in job.data["items"] or []:
            _run_item(job.for_item(name), work, log)


def _run_item(item: Job, work: Callable[[Job], None], log: int) -> None:
    if os.fstat(log).st_size:
        os.ftruncate(log, 0)
    os.chdir(item.cwd)
    item.tell({"started": True})
    began = time.monotonic()
    # With no handler the alarm ends the process, even inside native code.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, item.data["timeout"])
    event = run_to_verdict(item, work)
    signal.setitimer(signal.ITIMER_REAL, 0)
    flush()
    start = max(0, os.fstat(log).st_size - _MAX_LOG_BYTES)
    event["log"] = os.pread(log, _MAX_LOG_BYTES, start).decode(errors="replace")
    event["seconds"] = time.monotonic() - began
    item.tell(event)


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
