"""From how a process ended, and what the probe reported, to an outcome."""

import json
import re
import shutil
import signal
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from compatrix.matrix.header import Header
from compatrix.runner.result import Result
from compatrix.sources.faults import machine_fault
from compatrix.system import cache
from compatrix.system.processes import Finished, Limits

_NO_DEVICE = re.compile("Found no NVIDIA driver|No CUDA GPUs are available|not compiled with CUDA")
_NEARLY_FULL = 2**20


def read_events(path: Path) -> list[dict[str, Any]]:
    """A report's events. A crash may have cut the last one short."""
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    try:
        return [json.loads(line) for line in lines]
    except ValueError:
        return []


def judge(
    finished: Finished, limits: Limits, report: Mapping[str, Any], script: Header | None = None
) -> Result:
    """`script` is the header of a case whose exit status is its verdict."""
    cause: str | None
    if not report.get("started") and not finished.exceeded:
        outcome, cause = "error", f"the probe did not start: {last_line(finished.output)}"
    elif "outcome" in report:
        outcome, cause = report["outcome"], report.get("cause")
    elif ended := stopped(finished, limits):
        outcome, cause = ended
    elif script:
        outcome, cause = _script(finished, script, report.get("raised"))
    else:
        outcome, cause = "fail", f"it exited with status {finished.code} before it had finished"
    result = Result(
        outcome,
        report.get("stage", "run"),
        cause,
        finished.output,
        finished.seconds,
        max(finished.peak_memory, report.get("peak_memory", 0)),
        executed=outcome != "not-run",
        starved=finished.exceeded == "memory" or (outcome == "crash" and finished.code == -9),
        trace=report.get("trace"),
    )
    # A script that catches everything can exit "healthy" for want of a compiler.
    doubtful = outcome == "blocked" or bool(script and (script.ok_exit_codes or script.bug_output))
    return blame_machine(result) if result.failed or doubtful else result


def blame_machine(result: Result) -> Result:
    """The same result, unless it shows a fault of the machine."""
    if _NO_DEVICE.search(result.cause or ""):
        return replace(result, outcome="not-run", executed=False)
    ending = "\n".join(result.log.splitlines()[-40:])
    fault = machine_fault(result.cause or "") or machine_fault(ending)
    if not fault and result.failed and shutil.disk_usage(cache.root()).free < _NEARLY_FULL:
        fault = f"the disk of {cache.root()} is full"
    return replace(result, outcome="error", cause=fault) if fault else result


def stopped(finished: Finished, limits: Limits) -> tuple[str, str] | None:
    if finished.exceeded == "time":
        return "timeout", f"still running after {limits.seconds:g} s"
    if finished.exceeded == "memory":
        return "crash", f"used more than the memory limit of {(limits.memory or 0) / 2**30:.3g} GiB"
    if finished.code < 0:
        names = {int(one): one.name for one in signal.Signals}
        return "crash", f"killed by {names.get(-finished.code, f'signal {-finished.code}')}"
    return None


def last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2].strip()[:300] or "no output"


def _script(
    finished: Finished, header: Header, raised: Mapping[str, str] | None
) -> tuple[str, str | None]:
    code, found = finished.code, finished.found
    cause = raised["cause"] if raised else f"exit status {code}: {last_line(finished.output)}"
    if raised and raised["outcome"] == "blocked":
        return "blocked", cause
    marks_bug = bool(header.bug_exit_codes or header.bug_output)
    by_code = not header.bug_exit_codes or code in header.bug_exit_codes
    if marks_bug and by_code and (found is not None or not header.bug_output):
        return "fail", cause if raised or not found else found.strip()
    # An uncaught exception also exits 1, and is never the script's way of saying "healthy".
    if code in (header.ok_exit_codes or (0,)) and found is None and not raised:
        return "pass", None
    if marks_bug or (raised and header.ok_exit_codes):
        return "blocked", f"it ended as neither the bug nor a healthy run does: {cause}"
    return "fail", cause
