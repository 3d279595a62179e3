"""Runs a command in the user's folder, with the cell's environment active, and ends as it does."""

from __future__ import annotations

import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from typing import IO

from compatrix_sdk import Job, Outcome
from compatrix_sdk.protocol import TESTS_PASSED

from .hooks._compatrix_guard import Guard, isolates

_HOOKS = os.path.join(os.path.dirname(__file__), "hooks")
_PYTEST_SCRIPT = os.path.join(sys.prefix, "bin", "pytest")
_PYTEST_USAGE_ERROR = 4


def run(job: Job) -> None:
    job.stage("run")
    words, view = job.data["argv"], job.data.get("view")
    if view and view["guard"] and os.path.exists(view["guard"]["ended_note"]):
        # The guard ended the process before this one, which was no crash to resume behind.
        return
    is_pytest = words[0] in ("pytest", "py.test") or _runs_module(words, "pytest")
    variables = _variables(job, is_pytest)
    if is_pytest and "--" not in words:
        # Nothing of the run is left in the user's project.
        words = [*words, "-o", f"cache_dir={os.path.join(job.cwd, 'pytest')}"]
    words = _in_cell(words)
    _add_speedups(job, words, variables)
    os.chdir(view["folder"] if view else job.path)
    variables["PWD"] = os.getcwd()
    stranger = _other_python(words[0])
    if stranger:
        _refuse_stranger(job, stranger)
        return
    try:
        code, errors = _run(words, variables)
    except OSError as error:
        job.tell({"outcome": Outcome.ERROR, "cause": f"cannot start {words[0]}: {error.strerror}"})
        return
    if os.path.exists(variables["COMPATRIX_STRANGER"]):
        with open(variables["COMPATRIX_STRANGER"], encoding="utf-8") as stream:
            _refuse_stranger(job, stream.read())
    elif is_pytest and code == _PYTEST_USAGE_ERROR and "Error" not in errors:
        # pytest gives this status for a conftest.py that raises too, and then names the exception.
        job.tell({"outcome": Outcome.ERROR, "cause": "pytest: " + " ".join(errors.split()[-40:])})
    if code < 0:
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    sys.exit(code)


def _runs_module(words: list[str], name: str) -> bool:
    return ("-m", name) in zip(words[:4], words[1:])


def _variables(job: Job, is_pytest: bool) -> dict[str, str]:
    variables = dict(os.environ)
    path = (_HOOKS, _links_for_hooks(job), variables.get("PYTHONPATH"))
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, path))
    # The hooks keep bytecode in compatrix's cache.
    variables["PYTHONDONTWRITEBYTECODE"] = "1"
    variables["COMPATRIX_PREFIX"] = sys.prefix
    variables["COMPATRIX_STRANGER"] = os.path.join(job.cwd, "stranger")
    settings = os.path.join(job.cwd, "tests.json")
    with open(settings, "w", encoding="utf-8") as stream:
        root = job.data["view"]["root"] if "view" in job.data else ""
        given = {"report": job.data["report"], "only": job.data["items"], "root": root}
        json.dump({**given, "metric": TESTS_PASSED}, stream)
    if is_pytest:
        variables["COMPATRIX_PYTEST"] = settings
        plugins = (variables.get("PYTEST_PLUGINS"), "_compatrix_pytest")
        variables["PYTEST_PLUGINS"] = ",".join(filter(None, plugins))
    elif _runs_module(job.data["argv"], "unittest"):
        variables["COMPATRIX_UNITTEST"] = settings
    return variables


def _links_for_hooks(job: Job) -> str:
    """A folder from which they import the probe and the SDK, by names that shadow nothing."""
    folder = os.path.join(job.cwd, "links")
    if not os.path.exists(folder):
        os.mkdir(folder)
        os.symlink(sys.modules["_compatrix_probe"].__path__[0], f"{folder}/_compatrix_probe")
        os.symlink(os.path.join(job.data["sdk"], "faults.py"), f"{folder}/_compatrix_faults.py")
    return folder


def _add_speedups(job: Job, words: list[str], variables: dict[str, str]) -> None:
    data, view, guard = job.data, job.data.get("view"), None
    if view and view["guard"]:
        own = [os.path.dirname(job.cwd), data["bytecode"]]
        guard = {**view["guard"], "root": view["root"], "probe": os.getpid(), "own": own}
        if words[0] == sys.executable and isolates(words):
            Guard(guard).ask_for_the_folder("runs Python in isolation")
    settings = {"guard": guard, "trace": data.get("trace"), "report": data["report"]}
    settings["bytecode"] = data["bytecode"]
    # It only calls pytest, so it says nothing of the other packages.
    settings["script"] = _PYTEST_SCRIPT
    file = os.path.join(job.cwd, "speedups.json")
    with open(file, "w", encoding="utf-8") as stream:
        json.dump(settings, stream)
    variables["COMPATRIX_SPEEDUPS"] = os.pathsep.join((file, sys.prefix))
    if "trace" in data and words[0] == sys.executable:
        variables["COMPATRIX_TRACE"] = "1"


def _in_cell(words: list[str]) -> list[str]:
    """The cell's own Python and pytest, never ones that happen to be on PATH."""
    program, *arguments = words
    if program in ("pytest", "py.test"):
        # Unlike `python -m pytest`, the script does not put the working folder on the path.
        start = [_PYTEST_SCRIPT] if os.path.exists(_PYTEST_SCRIPT) else ["-m", "pytest"]
        return [sys.executable, *start, *arguments]
    if program in ("python", "python3"):
        return [sys.executable, *arguments]
    return words


def _other_python(program: str) -> str | None:
    """The program's path, if its first line names a Python that is not the cell's."""
    path = shutil.which(program)
    if not path or path.startswith(sys.prefix + os.sep):
        return None
    with open(path, "rb") as stream:
        words = os.fsdecode(stream.readline(1000)).split()
    if not words or not words[0].startswith("#!/") or "python" not in os.path.basename(words[0]):
        return None
    return None if words[0].startswith(f"#!{sys.prefix}{os.sep}") else path


def _refuse_stranger(job: Job, program: str) -> None:
    cause = (
        f"{program} runs on another Python than the cell's, so it would test that one's packages; "
        "start it without `uv run`, tox or the like, or add it with `dependencies` or --with"
    )
    job.tell({"outcome": Outcome.BLOCKED, "cause": cause})


def _run(words: list[str], variables: dict[str, str]) -> tuple[int, str]:
    """Its exit status, and the start of what it wrote to stderr."""
    process = subprocess.Popen(words, env=variables, stderr=subprocess.PIPE)
    kept = bytearray()
    copier = threading.Thread(target=_copy, args=(process.stderr, kept), daemon=True)
    copier.start()
    code = process.wait()
    # Not for ever: something that it left running may hold the pipe open.
    copier.join(2)
    return code, kept.decode(errors="replace")


def _copy(pipe: IO[bytes], kept: bytearray) -> None:
    while block := os.read(pipe.fileno(), 2**16):
        os.write(2, block)
        if len(kept) < 2**16:
            kept += block
