"""From a finished process to a result, by the rules of verdicts.py."""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from compatrix.model.case import Header
from compatrix.runner import verdicts
from compatrix.runner.result import Result
from compatrix.runner.verdicts import Ending, Marks, Verdict
from compatrix.system import cache
from compatrix.system.processes import Finished, Limits

_NEARLY_FULL = 2**20


def judge(
    finished: Finished, limits: Limits, report: Mapping[str, Any], script: Header | None = None
) -> Result:
    """`script` is the header of a case whose exit status is its verdict."""
    marks = None
    if script:
        marks = Marks(script.bug_exit_codes, script.ok_exit_codes, script.bug_output)
    outcome, cause = verdicts.of_step(ending(finished, limits), report, marks)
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
    suspect = result.failed or verdicts.is_doubtful(outcome, marks)
    return blame_machine(result) if suspect else result


def ending(finished: Finished, limits: Limits) -> Ending:
    stopped = None
    if finished.exceeded == "time":
        stopped = verdicts.timed_out(limits.seconds or 0)
    elif finished.exceeded == "memory":
        limit = (limits.memory or 0) / 2**30
        stopped = Verdict("crash", f"used more than the memory limit of {limit:.3g} GiB")
    return Ending(finished.code, finished.output, finished.found, stopped)


def blame_machine(result: Result) -> Result:
    """The same result, unless it shows a fault of the machine."""
    fault = verdicts.of_machine(result.cause, result.log)
    if not fault and result.failed and shutil.disk_usage(cache.root()).free < _NEARLY_FULL:
        fault = Verdict("error", f"the disk of {cache.root()} is full")
    if not fault:
        return result
    executed = result.executed and fault.outcome != "not-run"
    return replace(result, outcome=fault.outcome, cause=fault.cause, executed=executed)
