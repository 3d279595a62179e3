"""One round of timing: load the case, warm it, and run it."""

from __future__ import annotations

from compatrix_sdk import Job

from . import clock, subjects


def run(job: Job) -> None:
    began = clock.now()
    call = subjects.one_pass(job, job.received)
    job.measure(load_seconds=clock.now() - began)
    clock.measure_calls(job, call)
