"""Sets a process up, runs its step, and reports what the step used."""

from __future__ import annotations

import atexit
import faulthandler
import importlib
import os
import resource
import sys

from compatrix_sdk import Job
from compatrix_sdk.protocol import JobFile

from ..speedups import bytecode
from ..speedups.trace import Tracer
from .step import flush, load_step, run_step, run_to_verdict


def main(data: JobFile, channel: int | None) -> None:
    """`channel` is the socket on which a fork server gets its jobs."""
    faulthandler.enable()
    bytecode.share(data["bytecode"])
    # A command is traced in its own process.
    tracer = Tracer(data["trace"]) if "trace" in data and not data.get("argv") else None
    if channel is not None and "preloads" in data:
        data, channel = _serve_as_base(channel, data["preloads"])
    if "compiler_cache" in data:
        from ..speedups import inductor_cache

        inductor_cache.share(data["compiler_cache"])
    if channel is not None:
        data = _serve_step(channel, data)
    execute(Job(data), tracer if "trace" in data else None)


def _serve_as_base(channel: int, modules: list[str]) -> tuple[JobFile, int | None]:
    """Each fork goes on as a new process would, once it had imported these."""
    from .server import serve

    def preload() -> None:
        for name in modules:
            importlib.import_module(name)

    data, own_channel = serve(channel, preload)
    os.environ.update(data["own_folders"])
    if "tempfile" in sys.modules:
        sys.modules["tempfile"].tempdir = None  # type: ignore[attr-defined]
    sys.modules["_compatrix_route"].__path__[:] = [os.path.dirname(data["step"])]
    return data, own_channel


def _serve_step(channel: int, data: JobFile) -> JobFile:
    from .server import serve

    def warm() -> None:
        step = load_step(data)
        if hasattr(step, "warm"):
            step.warm()

    return serve(channel, warm)[0]


def execute(job: Job, tracer: Tracer | None) -> None:
    def close() -> None:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        job.tell({"peak_memory": peak if sys.platform == "darwin" else peak * 1024})
        if tracer:
            job.tell({"trace": tracer.summary(job.path, job.data["trace"])})

    os.chdir(job.cwd)
    job.tell({"started": True})
    if job.data["judged_by_exit"]:
        # Its verdict is its exit status, so it ends as any program does.
        atexit.register(close)
        run_step(job)
        return
    if job.data["items"] is None:
        job.tell(run_to_verdict(job, run_step))
    else:
        from .items import run_items

        job.tell(run_to_verdict(job, run_items))
    close()
    flush()
    # Tearing torch down takes longer than many checks, and a stray thread could block it.
    os._exit(0)
