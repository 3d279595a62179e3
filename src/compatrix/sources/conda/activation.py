"""The variables that `conda activate` would set."""

import json
import os
import sys
from pathlib import Path

from compatrix.errors import MachineError
from compatrix.system import janitor, processes
from compatrix.system.files import write_atomic
from compatrix.system.limits import Limits
from compatrix.system.output import last_line

_FILE = "conda-meta/compatrix-activation"
_SCRIPT = 'for script in "${@:4}"; do . "$script"; done; exec "$1" -I -c "$2" "$3"'
_DUMP = "import json, os, sys; json.dump(dict(os.environ), open(sys.argv[1], 'w'))"


def record_activation(prefix: Path) -> None:
    """Run the packages' scripts once, in a bare environment, and keep what they changed."""
    variables = _basics(prefix)
    for file in sorted(prefix.glob("etc/conda/env_vars.d/*.json")):
        variables |= json.loads(file.read_text(encoding="utf-8"))
    scripts = sorted(prefix.glob("etc/conda/activate.d/*.sh"))
    if scripts:
        before, after = _after(prefix, variables, []), _after(prefix, variables, scripts)
        for name, value in after.items():
            if before.get(name) != value:
                variables[name] = value
        variables.pop(janitor.MARKER, None)
        system = os.defpath.split(os.pathsep)
        folders = []
        for folder in variables["PATH"].split(os.pathsep):
            if folder not in system:
                folders.append(folder)
        variables["PATH"] = os.pathsep.join(folders)
    write_atomic(prefix / _FILE, json.dumps(variables))


def activation(prefix: Path, platform: str) -> dict[str, str]:
    variables = _basics(prefix)
    if (prefix / _FILE).exists():
        variables = json.loads((prefix / _FILE).read_text(encoding="utf-8"))
    if platform.startswith("osx"):
        # Without it, Inductor looks for OpenMP by running `conda`, which need not be installed.
        variables.setdefault("OMP_PREFIX", str(prefix))
    return variables


def _basics(prefix: Path) -> dict[str, str]:
    return {"CONDA_PREFIX": str(prefix), "PATH": str(prefix / "bin")}


def _after(prefix: Path, variables: dict[str, str], scripts: list[Path]) -> dict[str, str]:
    answer = prefix / f"{_FILE}.tmp"
    path = os.pathsep.join([variables["PATH"], os.defpath])
    env = {**variables, "PATH": path, "HOME": str(Path.home())}
    argv = ["bash", "-c", _SCRIPT, "bash", sys.executable, _DUMP, str(answer), *map(str, scripts)]
    finished = processes.run(argv, env=env, cwd=prefix, limits=Limits(seconds=300))
    if finished.code != 0 or not answer.exists():
        last = last_line(finished.output)
        raise MachineError(f"the environment could not be activated: {last}", finished.output)
    found = dict(json.loads(answer.read_text(encoding="utf-8")))
    answer.unlink()
    return found
