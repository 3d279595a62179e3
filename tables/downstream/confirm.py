"""Repeats each break of a sweep with micromamba or uv and plain Python, and no code of compatrix's.

    python tables/downstream/confirm.py tables/downstream/onnx.json

Prints a table, and exits 1 unless each passes on the old side and fails on the new.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

#: conda-forge's names, where rows have PyPI's.
CONDA_NAMES = {"torch": "pytorch", "tables": "pytables", "matplotlib": "matplotlib-base"}


def create(prefix: str, axes: dict, wanted: list[str]) -> None:
    """Make an environment with the tool that its users would take."""
    if axes["source"] == "pypi":
        subprocess.run(["uv", "venv", "-q", "-p", axes["python"], prefix], check=True)
        subprocess.run(["uv", "pip", "install", "-q", "-p", prefix, *wanted], check=True)
        return
    command = ["micromamba", "create", "-qy", "-p", prefix, "--override-channels"]
    command += ["-c", "conda-forge", "--no-pyc", f"python={axes['python']}"]
    for requirement in wanted:
        name, equals, version = requirement.partition("==")
        command.append(CONDA_NAMES.get(name, name) + equals + version)
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def run_plainly(axes: dict, wanted: list[str], code: str) -> subprocess.CompletedProcess[str]:
    """Run Python code in a new environment, with none of this machine's variables."""
    with tempfile.TemporaryDirectory(dir=os.environ.get("MAMBA_ROOT_PREFIX")) as folder:
        prefix = f"{folder}/env"
        create(prefix, axes, wanted)
        variables = {"HOME": folder, "CONDA_PREFIX": prefix, "PATH": f"{prefix}/bin:{os.defpath}"}
        argv = [f"{prefix}/bin/python", "-c", code]
        return subprocess.run(
            argv, env=variables, cwd=folder, capture_output=True, text=True, timeout=900
        )


def confirm(sweep: dict, entry: dict) -> bool:
    if entry["evidence"] != "import":
        raise SystemExit(f"{entry['name']}: only a break of imports can be repeated here")
    wanted = [f"{entry['name']}=={entry['version']}"]
    if entry["through"]:
        wanted.append(entry["through"].replace(" ", "=="))
    for note in entry["notes"]:
        wanted += re.findall(r"it got (setuptools<\d+)", note)
    code = f"import {entry['failing'][0]}"
    old = run_plainly(sweep["axes"], [*wanted, f"{sweep['package']}=={entry['old']}"], code)
    new = run_plainly(sweep["axes"], [*wanted, f"{sweep['package']}=={sweep['new']}"], code)
    ends = []
    for done in (old, new):
        errors = [line.partition(" (/")[0] for line in done.stderr.splitlines() if "Error" in line]
        ends.append("passes" if done.returncode == 0 else f"`{(errors or ['fails'])[-1][:120]}`")
    print(f"| {entry['name']} {entry['version']} | `{code}` | {ends[0]} | {ends[1]} |", flush=True)
    return old.returncode == 0 and new.returncode != 0


if __name__ == "__main__":
    sweep = json.loads(Path(sys.argv[1]).read_text())
    broken = [entry for entry in sweep["dependents"] if entry["status"] == "broken"]
    print(f"| dependent | code | old {sweep['package']} | {sweep['package']} {sweep['new']} |")
    print("| --- | --- | --- | --- |")
    confirmed = [confirm(sweep, entry) for entry in broken]
    sys.exit(0 if all(confirmed) else 1)
