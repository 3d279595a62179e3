"""Running a check's steps, each in a new process."""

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

from compatrix.runner import verdicts
from compatrix.runner.verdicts import Ending, Marks, Verdict
from compatrix.system.output import Output

FAILURES = ("crash", "timeout", "mismatch", "fail", "flaky")
# A bundle sets no memory limit of its own, so this signal came from the system.
_KILLED = Verdict("error", "killed by SIGKILL, as when the machine runs out of memory")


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
        code = process.wait(check["timeout"])
        stopped = _KILLED if code == -signal.SIGKILL else None
    except subprocess.TimeoutExpired:
        code, stopped = -signal.SIGKILL, verdicts.timed_out(check["timeout"])
    finally:
        with contextlib.suppress(OSError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    with open(scratch / "output", "rb") as written:
        while data := written.read(2**20):
            output.add(data)
    report, log = verdicts.read_report(scratch / "report"), output.text()
    outcome, cause = _verdict(check, Ending(code, log, output.found(), stopped), report)
    stage, peak = report.get("stage", "run"), report.get("peak_memory", 0)
    return Result(outcome, stage, cause, log, time.monotonic() - began, peak, outcome != "not-run")


def _verdict(check: Mapping[str, Any], ending: Ending, report: Mapping[str, Any]) -> Verdict:
    marks = Marks(*(check[key] for key in Marks._fields)) if check.get("kind") == "script" else None
    verdict = verdicts.of_step(ending, report, marks)
    if verdict.outcome in FAILURES or verdicts.is_doubtful(verdict.outcome, marks):
        return verdicts.of_machine(verdict.cause, ending.output) or verdict
    return verdict
