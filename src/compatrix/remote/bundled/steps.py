"""Starting the probe with nothing but the standard library."""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Literal, Mapping

from compatrix.model.result import Results
from compatrix.runner.execute import probing, variables
from compatrix.runner.execute.retry import RunMode
from compatrix.runner.plan import StepCall
from compatrix.system.limits import Finished, Limits
from compatrix.system.output import Output


class BundledSteps:
    """Each step gets a new process of this interpreter, with no reuse and no limit on memory."""

    def __init__(self, home: Path, env_vars: Mapping[str, str]) -> None:
        self._home = home
        self._env_vars = env_vars
        (home / "handovers").mkdir()

    def run(self, call: StepCall, mode: RunMode) -> Results:
        home = self._home
        with tempfile.TemporaryDirectory(dir=home) as folder:
            scratch = Path(folder)
            child = variables.for_step(call, self._env_vars)
            start = functools.partial(_start, {**child, **variables.scratch_variables(scratch)})
            setup = probing.setup(call, scratch, home / "bytecode")
            launch = probing.Launch(start, scratch, home / "handovers", setup, Path(sys.prefix))
            return probing.without_paths(probing.run_probe(call, launch), {f"{home}/": ""})

    def distrust(self, call: StepCall) -> None:
        """No pass is kept, so there is none to forget."""


def _start(env_vars: Mapping[str, str], job: Path, limits: Limits) -> Finished:
    began = time.monotonic()
    exceeded: Literal["time"] | None = None
    with tempfile.TemporaryFile(dir=job.parent) as log:
        process = subprocess.Popen(
            [sys.executable, probing.PROBE / "start.py", job],
            env=env_vars,
            cwd=job.parent,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        try:
            process.wait(limits.seconds)
        except subprocess.TimeoutExpired:
            exceeded = "time"
        finally:
            with contextlib.suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        output = Output(limits.watch)
        log.seek(0)
        while block := log.read(2**20):
            output.add(block)
    seconds = time.monotonic() - began
    return Finished(process.returncode, output.text(), seconds, 0, exceeded, output.found())
