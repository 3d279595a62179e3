"""From one finished process to a result for it, and one for each item that it began."""

from __future__ import annotations

import signal
from dataclasses import replace
from pathlib import Path

from compatrix.model.outcome import Outcome
from compatrix.model.result import TESTS_PASSED, WHOLE, Result, Results
from compatrix.runner.execute import verdicts
from compatrix.runner.execute.machine_faults import excuse
from compatrix.runner.execute.report import read_report
from compatrix.runner.execute.verdicts import Verdict
from compatrix.runner.plan import StepCall
from compatrix.system.limits import Finished, Limits
from compatrix_sdk.protocol import Event, JobFile

_MAX_LOG_BYTES = 64 * 1024


def judge(call: StepCall, job: JobFile, finished: Finished, limits: Limits) -> tuple[Results, bool]:
    """The results, and whether the process left items that a new one may yet run."""
    scratch = Path(job["report"]).parent
    report = read_report(Path(job["report"]))
    said = report.pop(WHOLE)
    whole = _of_process(call, finished, limits, said, scratch)
    results: Results = {}
    died = False
    for name, event in report.items():
        if event.get("outcome"):
            result = _of_item(event)
            if result.failed:
                result = excuse(result, call, scratch, cause_is_exact=True)
        else:
            result = _of_last_item(event, whole, job, finished)
            died = True
        results[name] = replace(result, peak_memory=whole.peak_memory)
    # A process that ends badly because an item did is no second finding.
    found = any(result.failed or result.outcome is Outcome.ERROR for result in results.values())
    has_own_cause = said.get("outcome") or said.get("raised")
    by_status = call.step.judged_by_exit and finished.code > 0 and not has_own_cause
    # A status other than the one that pytest chose comes of something else, as a crash at exit.
    is_as_chosen = finished.code == said.get("exit_status", finished.code)
    if died or (found and by_status and is_as_chosen):
        whole = replace(whole, outcome=Outcome.PASS, cause=None)
    if call.step.judged_by_exit and not report:
        whole = _with_test_count(whole)
    results[WHOLE] = whole
    goes_on = died or said.get("wants_new_process", False)
    return results, goes_on and finished.exceeded != "time"


def _with_test_count(whole: Result) -> Result:
    """Tests that `make` or a script starts have no rows, and a new skip must still show."""
    passed = verdicts.tests_passed(whole.log)
    if passed is None:
        return whole
    return replace(whole, metrics={**whole.metrics, TESTS_PASSED: passed})


def _of_process(
    call: StepCall, finished: Finished, limits: Limits, said: Event, scratch: Path
) -> Result:
    header = call.case.header if call.case and call.step.judged_by_exit else None
    verdict = verdicts.of_process(finished, limits, said, header)
    killed = finished.code == -signal.SIGKILL and not finished.exceeded
    result = replace(
        _result(verdict, said),
        log=finished.output,
        seconds=finished.seconds,
        peak_memory=max(finished.peak_memory, said.get("peak_memory", 0)),
        out_of_memory=killed or finished.exceeded == "memory",
        listed=tuple(said.get("listed", ())),
        trace=said.get("trace"),
    )
    if result.failed and result.cause:
        result = replace(result, cause=verdicts.with_reason(result.cause, result.log))
    # A script that catches everything can exit "healthy" for want of a compiler.
    catches_all = bool(header and (header.ok_exit_codes or header.bug_output))
    if result.failed or result.outcome is Outcome.BLOCKED or catches_all:
        return excuse(result, call, scratch, cause_is_exact=_names_its_cause(said, result))
    return result


def _names_its_cause(said: Event, result: Result) -> bool:
    """Whether an exception ended it, other than one that only reports another program's status."""
    has_exception = bool(said.get("outcome") or said.get("raised"))
    return has_exception and not (result.cause or "").startswith("CalledProcessError")


def _result(verdict: Verdict, said: Event) -> Result:
    return Result(
        verdict.outcome,
        said.get("stage", "run"),
        verdict.cause,
        said.get("log", ""),
        said.get("seconds", 0.0),
        executed=verdict.outcome is not Outcome.NOT_RUN,
        metrics=said.get("metrics", {}),
        inputs=said.get("inputs"),
        witness=said.get("witness"),
        sketch=said.get("sketch"),
        fingerprint=said.get("fingerprint"),
    )


def _of_item(said: Event) -> Result:
    if "signal" in said:
        result = _result(verdicts.killed_by(said["signal"]), said)
        return replace(result, out_of_memory=said["signal"] == signal.SIGKILL)
    return _result(Verdict(Outcome(said["outcome"]), said.get("cause")), said)


def _of_last_item(said: Event, whole: Result, job: JobFile, finished: Finished) -> Result:
    """The process ended inside this item, so its end is the item's."""
    verdict = Verdict(whole.outcome, whole.cause)
    if finished.code == -signal.SIGALRM:
        verdict = verdicts.timed_out(job["timeout"])
    elif not whole.failed and whole.outcome is not Outcome.ERROR:
        verdict = Verdict(Outcome.FAIL, "the process ended during this item")
    log = _end_of(Path(job["item_log"])) if Path(job["item_log"]).exists() else whole.log
    return replace(_result(verdict, said), log=log, out_of_memory=whole.out_of_memory)


def _end_of(path: Path) -> str:
    with path.open("rb") as stream:
        stream.seek(max(0, path.stat().st_size - _MAX_LOG_BYTES))
        return stream.read().decode(errors="replace")
