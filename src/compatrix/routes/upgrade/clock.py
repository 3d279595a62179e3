"""Times a call, and reads this process's peak memory."""

from __future__ import annotations

import os
import resource
import statistics
import sys
import time
from typing import Any, Callable

from compatrix_sdk import Job

_SCHEDULER = "/proc/thread-self/schedstat"
# With one thread, time spent waiting for a core is other programs' doing, and can be left out.
_KNOWS_WAITING = os.environ.get("OMP_NUM_THREADS") == "1" and os.path.exists(_SCHEDULER)
_WARM_SECONDS = 0.03
_SAMPLE_SECONDS = 0.002
_TOTAL_SECONDS = 0.1
_FEWEST_SAMPLES = 3


def now() -> float:
    """A clock that stands still while this thread is ready to run and has no core."""
    while True:
        waited = _waited()
        moment = time.perf_counter()
        # Otherwise it lost its core between the two readings.
        if _waited() == waited:
            return moment - waited


def _waited() -> float:
    if not _KNOWS_WAITING:
        return 0.0
    with open(_SCHEDULER, "rb", buffering=0) as stream:
        return int(stream.read().split()[1]) / 1e9


def measure_calls(job: Job, call: Callable[[], Any]) -> None:
    """Warm it, and record `run_seconds` for one call and `peak_bytes` for the process."""
    job.stage("run")
    began, count = now(), 0
    while count < 2 or now() - began < _WARM_SECONDS:
        call()
        count += 1
    batch = max(1, round(_SAMPLE_SECONDS * count / (now() - began)))
    samples: list[float] = []
    while len(samples) < _FEWEST_SAMPLES or sum(samples) * batch < _TOTAL_SECONDS:
        began = now()
        for _ in range(batch):
            call()
        samples.append((now() - began) / batch)
    # Not the lowest: where cores share hardware, that is whichever moment the other one rested.
    job.measure(run_seconds=statistics.median(samples), peak_bytes=_peak_bytes())


def _peak_bytes() -> int:
    if sys.platform == "linux":
        # getrusage would count the peak of the program that started this one.
        with open("/proc/self/status", encoding="utf-8") as stream:
            for line in stream:
                if line.startswith("VmHWM:"):
                    return int(line.split()[1]) * 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024
