"""The interpreter in which a bundle runs."""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import Any, Mapping, Sequence

from compatrix.model.cell import Cell
from compatrix.runner.plan import Host
from compatrix.sources.existing import survey
from compatrix.system.hashing import digest


class Interpreter:
    """What is installed here, as a cell."""

    def __init__(self, home: Path, axes: Sequence[str], variables: Mapping[str, str]) -> None:
        # In a process of its own, which sees the variables that the checks see.
        output = home / "survey"
        subprocess.run([sys.executable, survey.__file__, output], env=variables, check=True)
        self._survey: dict[str, Any] = json.loads(output.read_bytes())
        self._parse = _requirement_class(home)
        installed = self._survey["packages"]
        self.cell = Cell.of(survey.axes(self._survey, axes))
        self.packages = {name: installed[name]["version"] for name in sorted(installed)}
        self.lock = digest(installed)
        self.gpu = _gpu(variables)
        self.host = Host(self.cell.axes["platform"], bool(self.gpu))
        self.machine = "; ".join(filter(None, (self.host.platform, platform.platform(), self.gpu)))

    def modules(self, name: str) -> list[str]:
        return list(self._survey["packages"].get(name, {}).get("modules", ()))

    def clashes(self) -> tuple[str | None, str]:
        """What `pip check` would find, and a line for the log."""
        if not self._parse:
            return None, "requirements were not checked: this Python has no pip or packaging\n"
        return survey.clashes(self._survey, self._parse), ""

    def lacks(self, needs: Sequence[str]) -> str | None:
        if self._parse:
            return survey.lacks(self._survey, needs, self._parse)
        for need in needs:
            if not re.fullmatch(r"[\w.-]+", need):
                return "its pins cannot be read: this Python has no pip or packaging"
            if need not in self.packages:
                return f"it needs {need}, but it is not installed"
        return None


def _requirement_class(home: Path) -> Any:
    """packaging's Requirement: the bundle's copy, or pip's on a Python that is too old for that."""
    sys.path.insert(0, str(home / "vendor"))
    for package in ("packaging", "pip._vendor.packaging"):
        with contextlib.suppress(Exception):
            parse = importlib.import_module(f"{package}.requirements").Requirement
            if parse("a>1; python_version > '3'").specifier.contains("2"):
                return parse
    return None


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
