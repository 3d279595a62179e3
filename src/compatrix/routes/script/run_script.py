"""Runs a script as `__main__`. The runner judges it by its exit status and output."""

from __future__ import annotations

import json
import os
import sys
import threading
import traceback

from compatrix_sdk import Job, case, causes


def run(job: Job) -> None:
    job.stage("run")
    os.environ["COMPATRIX_OPTIONS"] = json.dumps(job.options)
    _watch_threads(job)
    try:
        module = case.load(job, "__main__")
    except Exception as error:
        # Without the probe's own two frames, this is the traceback that Python would print.
        frames = error.__traceback__
        for _ in range(2):
            frames = frames.tb_next if frames else None
        traceback.print_exception(type(error), error, frames)
        job.tell({"raised": causes.judge(error, job.path)})
        sys.exit(1)
    metrics = getattr(module, "METRICS", None)
    if isinstance(metrics, dict):
        numbers = {str(k): v for k, v in metrics.items() if isinstance(v, (int, float))}
        job.measure(**numbers)


def _watch_threads(job: Job) -> None:
    """An exception in a thread of the script's own leaves its exit status at 0."""
    usual = threading.excepthook

    def hook(thrown: threading.ExceptHookArgs) -> None:
        usual(thrown)
        files = [frame.filename for frame in traceback.extract_tb(thrown.exc_traceback)]
        if job.path in files and isinstance(thrown.exc_value, Exception):
            job.tell({"raised": causes.judge(thrown.exc_value, job.path)})

    threading.excepthook = hook
