"""From how a process ended, and what the probe reported, to an outcome and its cause.

Bundles carry this file, so it needs only the standard library of Python 3.8.
"""

import json
import re
import signal
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from compatrix.sources.faults import machine_fault
from compatrix.system.output import last_line

_NO_DEVICE = re.compile("Found no NVIDIA driver|No CUDA GPUs are available|not compiled with CUDA")


class Verdict(NamedTuple):
    outcome: str
    cause: str | None = None


class Ending(NamedTuple):
    #: The exit status, or minus the signal's number.
    code: int
    output: str
    #: The line in which the case's `bug-output` matched.
    found: str | None
    #: The verdict of the limit that stopped it.
    stopped: Verdict | None


class Marks(NamedTuple):
    """How a script's header says that its bug shows."""

    bug_exit_codes: Sequence[int]
    ok_exit_codes: Sequence[int]
    bug_output: str | None


def read_events(path: Path) -> list[dict[str, Any]]:
    """A report's events. A crash may have cut the last one short."""
    lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
    try:
        return [json.loads(line) for line in lines]
    except ValueError:
        return []


def read_report(path: Path) -> dict[str, Any]:
    return {key: value for event in read_events(path) for key, value in event.items()}


def of_step(ending: Ending, report: Mapping[str, Any], script: Marks | None) -> Verdict:
    """`script` is given for a case whose exit status is its verdict."""
    if not report.get("started") and not ending.stopped:
        return Verdict("error", f"the probe did not start: {last_line(ending.output)}")
    if "outcome" in report:
        return Verdict(report["outcome"], report.get("cause"))
    if cut := cut_short(ending):
        return cut
    if script:
        return _of_script(ending, script, report.get("raised"))
    return Verdict("fail", f"it exited with status {ending.code} before it had finished")


def cut_short(ending: Ending) -> Verdict | None:
    if ending.stopped or ending.code >= 0:
        return ending.stopped
    names = {int(one): one.name for one in signal.Signals}
    return Verdict("crash", f"killed by {names.get(-ending.code, f'signal {-ending.code}')}")


def timed_out(seconds: float) -> Verdict:
    return Verdict("timeout", f"still running after {seconds:g} s")


def is_doubtful(outcome: str, script: Marks | None) -> bool:
    """A script that catches everything can exit "healthy" for want of a compiler."""
    return outcome == "blocked" or bool(script and (script.ok_exit_codes or script.bug_output))


def of_machine(cause: str | None, log: str) -> Verdict | None:
    """The verdict to record instead, if these show what the machine lacks."""
    if _NO_DEVICE.search(cause or ""):
        return Verdict("not-run", cause)
    fault = machine_fault(cause or "") or machine_fault("\n".join(log.splitlines()[-40:]))
    return Verdict("error", fault) if fault else None


def standing_on(beneath: Verdict, route: str) -> Verdict:
    """For a check whose environment, or reference route, did not pass."""
    refusals = () if route == "env" else ("conflict", "unavailable")
    if beneath.outcome in ("error", "not-run", *refusals):
        return beneath
    what = "the environment" if route == "env" else f"its {route} route"
    return Verdict("blocked", f"{what} ended in {beneath.outcome}: {beneath.cause}")


def _of_script(ending: Ending, marks: Marks, raised: Mapping[str, str] | None) -> Verdict:
    code, found = ending.code, ending.found
    cause = raised["cause"] if raised else f"exit status {code}: {last_line(ending.output)}"
    if raised and raised["outcome"] == "blocked":
        return Verdict("blocked", cause)
    marks_bug = bool(marks.bug_exit_codes or marks.bug_output)
    by_code = not marks.bug_exit_codes or code in marks.bug_exit_codes
    if marks_bug and by_code and (found is not None or not marks.bug_output):
        return Verdict("fail", cause if raised or not found else found.strip())
    # An uncaught exception also exits 1, and is never the script's way of saying "healthy".
    if code in (marks.ok_exit_codes or (0,)) and found is None and not raised:
        return Verdict("pass")
    if marks_bug or (raised and marks.ok_exit_codes):
        return Verdict("blocked", f"it ended as neither the bug nor a healthy run does: {cause}")
    return Verdict("fail", cause)
