"""The interpreter in which a bundle runs."""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import Any, Mapping

from compatrix.sources.existing import survey

_FIXED = ("source", "platform", "python", "cuda")
_MAX_ID = 180
_UNSAFE = re.compile(r"[^A-Za-z0-9._+-]")


class Host:
    def __init__(self, home: Path, plan: Mapping[str, Any], variables: Mapping[str, str]) -> None:
        # In a process of its own, which sees the variables that the checks see.
        script, output = home / "compatrix/sources/existing/survey.py", home / "survey"
        subprocess.run([sys.executable, script, output], env=variables, check=True)
        self.survey: dict[str, Any] = json.loads(output.read_bytes())
        self.axes = survey.axes(self.survey, plan["axes"])
        self.cell = _cell_id(self.axes)
        self.packages = {k: v["version"] for k, v in sorted(self.survey["packages"].items())}
        self.lock = _digest(self.survey["packages"])
        self.gpu = _gpu(variables)
        parts = (self.axes["platform"], platform.platform(), self.gpu)
        self.machine = "; ".join(filter(None, parts))
        self._parse = _requirement(home)

    def clashes(self) -> tuple[str | None, str]:
        """What `pip check` would find, and a line for the log."""
        if not self._parse:
            return None, "requirements were not checked: this Python has no pip or packaging\n"
        return survey.clashes(self.survey, self._parse), ""

    def obstacle(self, check: Mapping[str, Any]) -> tuple[str, str] | None:
        """The outcome and cause of a check that cannot run here."""
        needs, python = check["needs"], check["requires_python"]
        if self._parse:
            wanted = self._parse(f"python{python}").specifier
            if not any(wanted.contains(f"{self.axes['python']}.{n}") for n in (0, 99)):
                return "conflict", f"the case needs Python {python}"
            if reason := survey.lacks(self.survey, needs, self._parse):
                return "not-run", reason
        elif python or not all(re.fullmatch(r"[\w.-]+", need) for need in needs):
            return "not-run", "its pins cannot be read: this Python has no pip or packaging"
        elif absent := [need for need in needs if need not in self.packages]:
            return "not-run", f"it needs {absent[0]}, but it is not installed"
        if check["options"].get("device") == "cuda" and not self.gpu:
            return "not-run", "this machine has no CUDA device"
        on_cpu = self.axes["cuda"] == "cpu" and check["needs_torch"]
        if check["options"].get("device") == "cuda" and on_cpu:
            return "not-run", "this build of torch is for the CPU only"
        return None


def _requirement(home: Path) -> Any:
    """packaging's Requirement. The bundle's own copy may be too new for an old Python."""
    for package, path in (
        ("packaging", [str(home / "vendor")]),
        ("packaging", sys.path),
        ("pip._vendor.packaging", sys.path),
    ):
        usual, sys.path = sys.path, [*path, *sys.path]
        try:
            with contextlib.suppress(Exception):
                parse = importlib.import_module(f"{package}.requirements").Requirement
                if parse("a>1; python_version > '3'").specifier.contains("2"):
                    return parse
        finally:
            sys.path = usual
        for name in [name for name in sys.modules if name.split(".")[0] == "packaging"]:
            del sys.modules[name]
    return None


def _cell_id(axes: Mapping[str, str]) -> str:
    """As Cell.of spells it."""
    name = "{source}_{platform}_py{python}_cuda-{cuda}".format_map(axes)
    name += "".join(f"_{axis}-{axes[axis]}" for axis in sorted(axes) if axis not in _FIXED)
    if len(name) > _MAX_ID or _UNSAFE.search(name):
        name = f"{_UNSAFE.sub('-', name)[: _MAX_ID - 11]}_{_digest(name)[:10]}"
    return name


def _digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:20]


def _gpu(variables: Mapping[str, str]) -> str | None:
    if variables.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return None
    argv = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    try:
        said = subprocess.run(argv, capture_output=True, text=True, timeout=30, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    name, _, driver = said.partition(os.linesep)[0].strip().rpartition(", ")
    return f"{name}, driver {driver}" if name else None
