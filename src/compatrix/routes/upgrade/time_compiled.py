"""One round of timing under torch.compile, which starts with an empty cache."""

from __future__ import annotations

import time

from compatrix_sdk import Job

from . import clock, subjects


def run(job: Job) -> None:
    call = subjects.one_pass(job, job.received, compiled=True)
    job.stage("compile")
    # Most of this is the C++ compiler's time, of which `clock` knows nothing.
    began = time.perf_counter()
    call()
    job.measure(compile_seconds=time.perf_counter() - began)
    clock.measure_calls(job, call)
