"""Runs the command line in forks of a process that has imported it, as a start takes 0.25 s.

Run as a program, this is that process. It reads a request on each line, and prints the status.
"""

import atexit
import functools
import gc
import importlib
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

_COMMANDS = Path(__file__).parent.parent / "src/compatrix/cli/commands"
#: None of these may start a thread, or keep anything of the variables, when it is imported.
_PRELOADED = (
    *(f"compatrix.cli.commands.{file.stem}" for file in _COMMANDS.glob("[a-z]*.py")),
    *("compatrix.cli.environment", "compatrix.sources.conda.source"),
    *("compatrix.sources.pypi.client", "duckdb"),
)
_READ_AT_START = re.compile(r"PYTHON\w+|LANG|LC_\w+|LD_\w+|TZ|HOME|COVERAGE_\w+")
_busy = threading.Lock()


def run(words, cwd, env, usual):
    """The ended process. None if it takes a new one, as it does with another PYTHONPATH."""
    if _at_start(env) != _at_start(usual) or not _busy.acquire(blocking=False):
        return None
    try:
        server = _server(_at_start(usual))
        with tempfile.TemporaryDirectory() as folder:
            out, err = Path(folder, "out"), Path(folder, "err")
            request = [words, str(cwd), env, str(out), str(err)]
            print(json.dumps(request, default=str), file=server.stdin, flush=True)
            status = int(server.stdout.readline())
            return subprocess.CompletedProcess(words, status, out.read_text(), err.read_text())
    finally:
        _busy.release()


def _at_start(env):
    return frozenset(item for item in env.items() if _READ_AT_START.fullmatch(item[0]))


@functools.cache
def _server(variables):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    server = subprocess.Popen([sys.executable, "-P", __file__], env=dict(variables), **pipes)
    atexit.register(server.communicate)
    return server


def _become_command(words, cwd, env, out, err):
    from compatrix.cli.main import program
    from compatrix.system.credentials import remember_environment

    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for number, path in ((1, out), (2, err)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND), number)
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    # As importing it would have.
    remember_environment(os.environ)
    sys.argv[1:] = words
    sys.exit(program())


def _serve():
    for name in _PRELOADED:
        importlib.import_module(name)
    gc.freeze()
    for line in sys.stdin:
        pid = os.fork()
        if not pid:
            _become_command(*json.loads(line))
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)


if __name__ == "__main__":
    _serve()
