"""The Pythons that this machine has."""

import functools
import os
import sys
from pathlib import Path

from uv import find_uv_bin

from compatrix.system import cache, machine, processes


def installed_python(version: str) -> Path | None:
    """`version` is a minor one, such as 3.11."""
    if version == machine.PYTHON:
        return Path(sys.executable).resolve()
    # pyenv's shims hide every version but the selected one.
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv") / "versions"
    for pattern, folder in ((f"{version}.*", pyenv), (f"cpython-{version}.*", fetched_pythons())):
        found = sorted(folder.glob(f"{pattern}/bin/python{version}"))
        if found:
            return found[-1]
    argv = [find_uv_bin(), "python", "find", "--system", "--no-project", "--no-config"]
    finished = processes.run([*argv, f"cpython{version}"], env=os.environ)
    if finished.code == 0:
        return Path(finished.output.splitlines()[-1])
    return None


@functools.cache
def full_version(platform: str, version: str) -> str:
    """The release that a cell will run. For one that is not here yet, the last possible."""
    python = None
    if platform == machine.subdir():
        python = installed_python(version)
    if python == Path(sys.executable).resolve():
        return f"{version}.{sys.version_info.micro}"
    if python:
        finished = processes.run(
            [python, "-I", "-S", "-c", "import sys; print(sys.version_info[2])"]
        )
        if finished.output.strip().isdigit():
            return f"{version}.{finished.output.strip()}"
    return f"{version}.99"


def fetched_pythons() -> Path:
    return cache.folder("pythons")
