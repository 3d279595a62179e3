"""Calls a step, and turns how it ends into an outcome."""

from __future__ import annotations

import contextlib
import importlib
import os
import sys
import traceback
from types import ModuleType
from typing import Callable

from compatrix_sdk import Job, Outcome, Verdict, causes
from compatrix_sdk.protocol import Event, JobFile


def load_step(data: JobFile) -> ModuleType:
    name = os.path.splitext(os.path.basename(data["step"]))[0]
    return importlib.import_module(f"_compatrix_route.{name}")


def run_step(job: Job) -> None:
    step = load_step(job.data)
    if not hasattr(step, "run"):
        raise Verdict(Outcome.ERROR, f"the step {job.data['step']} has no run(job)")
    if step.run(job) is False:
        raise Verdict(Outcome.FAIL, "the step returned False")


def run_to_verdict(job: Job, work: Callable[[Job], None]) -> Event:
    try:
        work(job)
    except Verdict as verdict:
        if verdict.__cause__:
            traceback.print_exc()
        print(f"{verdict.outcome}: {verdict}")
        return {"outcome": verdict.outcome, "cause": str(verdict)}
    except BaseException as error:
        traceback.print_exc()
        place = _place_in_route(error, job)
        if place and _is_slip(error):
            cause = f"the route itself is at fault, at {place}: {causes.describe(error)}"
            if isinstance(error, ImportError):
                cause += (
                    "; a step imports compatrix_sdk, its `needs`, and `from . import` neighbours"
                )
            return {"outcome": Outcome.ERROR, "cause": cause}
        raised = causes.judge(error, job.path)
        if place and isinstance(error, (TypeError, KeyError, IndexError)):
            # A package's API may have changed, or the step may be wrong.
            raised["cause"] += f" (raised in the step itself, at {place})"
        return {"outcome": raised["outcome"], "cause": raised["cause"]}
    return {"outcome": Outcome.PASS}


def flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):
            stream.flush()


def _place_in_route(error: BaseException, job: Job) -> str | None:
    """The file and line, if the route's or the SDK's own code raised this."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    file, line = frame.filename, frame.lineno
    if isinstance(error, SyntaxError):
        file, line = error.filename or "", error.lineno
    folders = (os.path.dirname(job.data["step"]) + os.sep, job.data["sdk"] + os.sep)
    if file == job.data.get("path") or not file.startswith(folders):
        return None
    return f"{os.path.basename(file)}:{line}"


def _is_slip(error: BaseException) -> bool:
    """Whether it is something that no version of a package explains."""
    if isinstance(error, ModuleNotFoundError):
        # A whole package is missing, so the step did not list it under `needs`.
        return "." not in (error.name or ".")
    if isinstance(error, ImportError):
        return (error.name or "").startswith(("compatrix_sdk", "_compatrix_route"))
    return isinstance(error, (NameError, SyntaxError))
