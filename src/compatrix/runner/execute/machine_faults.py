"""Telling a failure that is the machine's doing from one that is about the cell."""

from __future__ import annotations

import re
import shutil
from dataclasses import replace
from pathlib import Path

from compatrix.model.outcome import Outcome
from compatrix.model.result import Result
from compatrix.runner.plan import StepCall
from compatrix.sources.faults import machine_fault
from compatrix.system.limits import shell_limits

_NO_DEVICE = re.compile("Found no NVIDIA driver|No CUDA GPUs are available|not compiled with CUDA")
_NO_MEMORY = re.compile(
    r"MemoryError|bad_alloc|failed to map segment|[Uu]nable to allocate|can't allocate memory"
    r"|[Ff]ailed to allocate|can't start new thread|pthread_create|[Mm]emory allocation"
)
_NEARLY_FULL = 2**20


def excuse(result: Result, call: StepCall, scratch: Path, *, cause_is_exact: bool) -> Result:
    """The same result, unless it shows what the machine lacks.

    Where the cause is the exception that ended the step, only that counts. A log may mention a
    fault that the case got over, and must not hide the failure that came after it.
    """
    cause = result.cause or ""
    if _NO_DEVICE.search(cause):
        if call.options.get("device") == "cuda":
            # The plan saw a card, so this is its driver's doing.
            return replace(result, outcome=Outcome.ERROR)
        cause += ' (a case that needs a GPU says `options = { device = ["cuda"] }`)'
        return replace(result, outcome=Outcome.NOT_RUN, cause=cause, executed=False)
    evidence = cause
    if not cause_is_exact:
        evidence += "\n" + "\n".join(result.log.splitlines()[-40:])
    fault = machine_fault(evidence)
    if not fault and result.failed:
        fault = _lack_of_room(result, evidence, scratch)
    return replace(result, outcome=Outcome.ERROR, cause=fault) if fault else result


def _lack_of_room(result: Result, evidence: str, scratch: Path) -> str | None:
    if shutil.disk_usage(scratch).free < _NEARLY_FULL:
        return "the disk that holds the cache is full"
    limits = shell_limits()
    for flag in ("-v", "-d"):
        # Native code that is refused memory often crashes without a word.
        if flag in limits and (result.outcome is Outcome.CRASH or _NO_MEMORY.search(evidence)):
            return f"{result.cause}, under the shell's `ulimit {flag} {limits[flag] // 1024}`"
    return None
