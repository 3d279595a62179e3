"""The part of a cell's own check that imports its packages."""

from __future__ import annotations

from dataclasses import replace
from typing import Mapping, Sequence

from compatrix.model.cell import Cell
from compatrix.model.outcome import Outcome
from compatrix.model.result import NOTHING_YET, Result
from compatrix.model.route import Process, Step
from compatrix.runner.execute.jobs import JobRunner
from compatrix.runner.execute.probing import PROBE
from compatrix.runner.plan import StepCall

IMPORTS = Step(PROBE / "steps/imports.py")
#: The process that imports torch for this check stays, and the cell's steps are forked from it.
_IMPORT_TORCH = replace(IMPORTS, process=Process.FORKED, preloads=["torch"])


def import_each(cell: Cell, modules: Mapping[str, Sequence[str]], jobs: JobRunner) -> Result:
    """Each package in a process of its own, so that the cause names the one that broke."""
    result = replace(NOTHING_YET, stage="import")
    for package, names in modules.items():
        if not names:
            continue
        options: dict[str, object] = {"modules": list(names)}
        step = _IMPORT_TORCH if names[0] == "torch" else IMPORTS
        if package == "torch":
            options["cuda"] = cell.axes["cuda"]
        result = result.then(jobs.run_call(StepCall(step, cell, options=options)))
        if not result.passed:
            return replace(result, stage="import", cause=f"import {package}: {result.cause}")
    return result


def with_pip_check(imported: Result, clash: str | None) -> Result:
    """A failed import is the worse news, so a clash of declared pins shows only without one."""
    if clash and imported.passed:
        return replace(imported, outcome=Outcome.FAIL, stage="pip-check", cause=clash)
    return imported
