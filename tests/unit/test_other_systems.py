"""Faults of systems and releases that the tests cannot have, raised where those raise them."""

import os
import subprocess
import sys

import psutil
from support import ROOT

from compatrix.system import janitor

TORCH_2_0 = """
import sys, types

def refuse():
    raise RuntimeError("Python 3.11+ not yet supported for torch.compile")

dynamo = types.SimpleNamespace(eval_frame=types.SimpleNamespace(check_if_dynamo_supported=refuse))
sys.modules["torch"] = types.SimpleNamespace(compile=None, _dynamo=dynamo)

from compatrix_sdk import Verdict, compiling
try:
    compiling.require_dynamo()
except Verdict as verdict:
    print(verdict.outcome.value)
"""


def test_a_torch_that_cannot_compile_on_this_python_is_unsupported():
    variables = {**os.environ, "PYTHONPATH": str(ROOT / "src")}
    done = subprocess.run([sys.executable, "-c", TORCH_2_0], env=variables, capture_output=True)
    assert done.stdout == b"unsupported\n", done.stderr


def test_a_process_that_ends_during_the_scan_does_not_stop_it(monkeypatch):
    """On macOS, psutil raises SystemError for such a process."""
    mark = f"test-{os.getpid()}-"
    child = subprocess.Popen(["sleep", "60"], env={**os.environ, janitor.MARKER: mark})
    environ = psutil.Process.environ

    def as_on_macos(process):
        if process.pid != child.pid:
            raise SystemError("returned a result with an exception set")
        return environ(process)

    monkeypatch.setattr(psutil.Process, "environ", as_on_macos)
    janitor.kill_marked(mark)
    assert child.wait(10) == -9


def test_a_process_in_the_middle_of_exec_is_found(monkeypatch):
    """Linux shows it as running, with no variables."""
    mark = f"test-{os.getpid()}-"
    child = subprocess.Popen(["sleep", "60"], env={**os.environ, janitor.MARKER: mark})
    environ = psutil.Process.environ
    blanks = [{}, {}]

    def blank_at_first(process):
        return blanks.pop() if blanks else environ(process)

    monkeypatch.setattr(psutil.Process, "environ", blank_at_first)
    monkeypatch.setattr(psutil.Process, "status", lambda process: psutil.STATUS_RUNNING)
    janitor.kill_marked(mark, spare=set(psutil.pids()) - {child.pid})
    assert child.wait(10) == -9
