import os
import shlex
import threading

import pytest
from support import Project

_CLIENT = """#!/bin/sh
test -z "$GH_TOKEN" || exit 99
folder={folder}
env -0 >"$folder/variables"
printf '%s\\0' "$PWD" "$@" >"$folder/request"
read -r status <"$folder/status"
cat "$folder/stdout"
cat "$folder/stderr" >&2
exit "$status"
"""


@pytest.fixture
def compatrix_program(tmp_path):
    """A `compatrix` for shell steps. It hands each call to `Project.cli`, which starts sooner."""
    folder = tmp_path / "calls"
    folder.mkdir()
    for name in ("request", "status"):
        os.mkfifo(folder / name)
    program = folder / "compatrix"
    program.write_text(_CLIENT.format(folder=shlex.quote(str(folder))))
    program.chmod(0o755)
    faults = []

    def serve():
        while request := (folder / "request").read_text():
            status = 98
            try:
                status = _answer(folder, *request.split("\0")[:-1])
            except Exception as error:
                faults.append(error)
            (folder / "status").write_text(f"{status}\n")

    server = threading.Thread(target=serve, daemon=True)
    server.start()
    yield program
    (folder / "request").write_text("")
    server.join()
    assert not faults


def _answer(folder, cwd, *words):
    lines = (folder / "variables").read_text().split("\0")[:-1]
    variables = dict(line.split("=", 1) for line in lines)
    done = Project(folder / cwd, variables).cli(*words, status=None)
    (folder / "stdout").write_text(done.stdout)
    (folder / "stderr").write_text(done.stderr)
    return done.returncode
