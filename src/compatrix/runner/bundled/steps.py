"""Running a step of the probe, and judging it as runner/judging.py does."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any, Mapping, NamedTuple

from compatrix.sources.faults import machine_fault
from compatrix.system.output import Output

FAILURES = ("crash", "timeout", "mismatch", "fail", "flaky")


class Result(NamedTuple):
    outcome: str
    stage: str = "run"
    cause: str | None = None
    log: str = ""
    seconds: float = 0.0
    peak_memory: int = 0
    executed: bool = False

    def then(self, later: Result) -> Result:
        return later._replace(
            log=self.log + later.log,
            seconds=self.seconds + later.seconds,
            peak_memory=max(self.peak_memory, later.peak_memory),
            executed=self.executed or later.executed,
        )


def attempt(home: Path, check: Mapping[str, Any], variables: Mapping[str, str]) -> Result:
    """Each step gets what the one before it handed over. `home` holds the unpacked bundle."""
    total, received = Result("pass"), ""
    with tempfile.TemporaryDirectory(dir=home) as folder:
        for step in check["steps"]:
            scratch = Path(folder, step)
            job = {**_job(home, check, scratch), "step": step, "received": received}
            (scratch / "job.json").write_text(json.dumps(job))
            total = total.then(_run(home, check, scratch, variables))
            received = job["handover"]
            if total.outcome != "pass":
                break

    def tidy(text: str) -> str:
        return text.replace(folder, "$TMPDIR").replace(f"{home}/", "")

    return total._replace(cause=total.cause and tidy(total.cause), log=tidy(total.log))


def _job(home: Path, check: Mapping[str, Any], scratch: Path) -> dict[str, Any]:
    work, path = scratch / "work", home / check.get("path", "")
    work.mkdir(parents=True)
    (scratch / "handover").mkdir()
    for name in check.get("files", ()):
        link = Path(os.path.normpath(work / name))
        if work in link.parents and not link.exists():
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(path.parent / name)
    return {
        **{key: check.get(key) for key in ("source", "kind", "options", "rtol", "atol")},
        "path": str(path),
        "cwd": str(work),
        "report": str(scratch / "report"),
        "handover": str(scratch / "handover"),
        "bytecode": str(home / "bytecode"),
    }


def _run(
    home: Path, check: Mapping[str, Any], scratch: Path, variables: Mapping[str, str]
) -> Result:
    own = {"TORCHINDUCTOR_CACHE_DIR": "inductor", "TRITON_CACHE_DIR": "triton", "TMPDIR": ""}
    argv = [sys.executable, str(home / "compatrix/probe/start.py"), str(scratch / "job.json")]
    began, output = time.monotonic(), Output(check.get("bug_output"))
    with open(scratch / "output", "ab") as stream:
        process = subprocess.Popen(
            argv,
            env={**variables, **{name: str(scratch / part) for name, part in own.items()}},
            cwd=scratch,
            stdin=subprocess.DEVNULL,
            stdout=stream,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        code: int | None = process.wait(check["timeout"])
    except subprocess.TimeoutExpired:
        code = None
    finally:
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    with open(scratch / "output", "rb") as written:
        while data := written.read(2**20):
            output.add(data)
    report: dict[str, Any] = {}
    with contextlib.suppress(OSError, ValueError):
        for line in (scratch / "report").read_bytes().split(b"\n")[:-1]:
            report.update(json.loads(line))
    log = output.text()
    outcome, cause = _verdict(check, code, report, log, output.found())
    # A script that catches everything can exit "healthy" for want of a compiler.
    doubtful = check.get("ok_exit_codes") or check.get("bug_output")
    if outcome in (*FAILURES, "blocked") or doubtful:
        fault = machine_fault(cause or "") or machine_fault("\n".join(log.splitlines()[-40:]))
        outcome, cause = ("error", fault) if fault else (outcome, cause)
    stage, peak = report.get("stage", "run"), report.get("peak_memory", 0)
    return Result(outcome, stage, cause, log, time.monotonic() - began, peak, outcome != "not-run")


def _verdict(
    check: Mapping[str, Any],
    code: int | None,
    report: Mapping[str, Any],
    log: str,
    found: str | None,
) -> tuple[str, str | None]:
    last = log.strip().rpartition("\n")[2].strip()[:300] or "no output"
    if not report.get("started") and code is not None:
        return "error", f"the probe did not start: {last}"
    if "outcome" in report:
        return report["outcome"], report.get("cause")
    if code is None:
        return "timeout", f"still running after {check['timeout']:g} s"
    if code == -signal.SIGKILL:
        # A bundle sets no memory limit of its own, so this came from the system.
        return "error", "killed by SIGKILL, as when the machine runs out of memory"
    if code < 0:
        names = {int(one): one.name for one in signal.Signals}
        return "crash", f"killed by {names.get(-code, f'signal {-code}')}"
    if check.get("kind") != "script":
        return "fail", f"it exited with status {code} before it had finished"
    raised, bug_codes, ok_codes = (
        report.get("raised"),
        check["bug_exit_codes"],
        check["ok_exit_codes"],
    )
    cause = raised["cause"] if raised else f"exit status {code}: {last}"
    if raised and raised["outcome"] == "blocked":
        return "blocked", cause
    marks_bug = bool(bug_codes or check["bug_output"])
    by_code = not bug_codes or code in bug_codes
    if marks_bug and by_code and (found is not None or not check["bug_output"]):
        return "fail", cause if raised or not found else found.strip()
    if code in (ok_codes or (0,)) and found is None and not raised:
        return "pass", None
    if marks_bug or (raised and ok_codes):
        return "blocked", f"it ended as neither the bug nor a healthy run does: {cause}"
    return "fail", cause
