"""Runs a script as its own route does, in a process and a folder of its own, for its stdout."""

from __future__ import annotations

import importlib.metadata
import json
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from compatrix_sdk import Job, Outcome, Verdict

_MAX_BYTES = 4 * 2**20


def stdout_of(job: Job) -> str:
    """Raises a Verdict unless the script ends well."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        code = _run(job, folder)
        if code < 0:
            # The runner knows what each signal means.
            if -code != signal.SIGKILL:
                signal.signal(-code, signal.SIG_DFL)
            os.kill(os.getpid(), -code)
        with open(folder / "report", encoding="utf-8") as lines:
            for line in lines:
                raised = json.loads(line).get("raised")
                if raised:
                    raise Verdict(raised["outcome"], raised["cause"])
        if code not in job.data["ok_exit_codes"]:
            raise Verdict(Outcome.FAIL, f"exit status {code}")
        if (folder / "stdout").stat().st_size > _MAX_BYTES:
            cause = f"it prints more than {_MAX_BYTES // 2**20} MiB, which is too much to compare"
            raise Verdict(Outcome.BLOCKED, cause)
        return (folder / "stdout").read_text(encoding="utf-8", errors="replace")


def _run(job: Job, folder: Path) -> int:
    shutil.copytree(job.cwd, folder / "work", symlinks=True)
    (folder / "tmp").mkdir()
    (folder / "report").touch()
    data = {
        **job.data,
        "step": os.path.join(os.path.dirname(__file__), "run_script.py"),
        "judged_by_exit": True,
        "report": str(folder / "report"),
        "cwd": str(folder / "work"),
    }
    (folder / "job.json").write_text(json.dumps(data))
    variables = {**os.environ, "TMPDIR": str(folder / "tmp")}
    # This process was started the same way, so its first argument is the probe.
    command = [sys.executable, sys.argv[0], str(folder / "job.json")]
    with open(folder / "stdout", "wb") as stdout:
        return subprocess.call(command, stdout=stdout, env=variables)


def versions() -> dict[str, str]:
    found = {"python": platform.python_version()}
    for distribution in importlib.metadata.distributions():
        if distribution.metadata["Name"] and distribution.version:
            found[distribution.metadata["Name"].lower()] = distribution.version
    return found
