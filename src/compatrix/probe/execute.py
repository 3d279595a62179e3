"""Running one step to a verdict."""

from __future__ import annotations

import atexit
import contextlib
import faulthandler
import importlib
import json
import os
import resource
import sys
import traceback
from types import ModuleType

from . import bytecode, causes
from .job import Job, Verdict
from .trace import Trace


def main(arguments: list[str]) -> None:
    with open(arguments[0], encoding="utf-8") as stream:
        job = Job(json.load(stream))
    faulthandler.enable()
    if job.data.get("bytecode"):
        bytecode.share(job.data["bytecode"])
    trace = Trace(job.data["trace"]) if job.data.get("trace") else None
    if job.data.get("objects"):
        from . import objects

        objects.share(job.data["objects"])
    if len(arguments) > 1:
        from .server import serve

        job = serve(int(arguments[1]), _step(job))
    execute(job, trace)


def _step(job: Job) -> ModuleType:
    return importlib.import_module(f"{__package__}.steps.{job.step}")


def execute(job: Job, trace: Trace | None) -> None:
    def close() -> None:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        job.tell(
            peak_memory=peak if sys.platform == "darwin" else peak * 1024,
            trace=trace.summary(job.path) if trace else None,
        )

    os.chdir(job.cwd)
    job.tell(started=True)
    if job.step == "script":
        # A script's verdict is its exit status, so it ends as any program does.
        atexit.register(close)
        _step(job).run(job)
        return
    try:
        _step(job).run(job)
        job.tell(outcome="pass")
    except Verdict as verdict:
        if verdict.__cause__:
            traceback.print_exc()
        print(f"{verdict.outcome}: {verdict}")
        job.tell(outcome=verdict.outcome, cause=str(verdict))
    except BaseException as error:
        traceback.print_exc()
        job.tell(**causes.judge(error, job.path))
    close()
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()
    # Tearing torch down takes longer than many checks, and a stray thread could block it.
    os._exit(0)
