"""The part of a cell's own check that imports its packages."""

from __future__ import annotations

from dataclasses import replace
from typing import Callable, Mapping, Sequence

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


def import_each(
    cell: Cell,
    modules: Mapping[str, Sequence[str]],
    jobs: JobRunner,
    is_first: Callable[[str], bool] = lambda package: True,
) -> Result:
    """Each package in a process of its own, so that the cause names the one that broke.

    Those that another cell has begun with wait till last, and can then mostly be reused.
    """
    packages = [package for package in modules if modules[package]]
    done = {}
    for package in packages:
        if is_first(package):
            done[package] = _import(cell, package, modules[package], jobs)
            if not done[package].passed:
                break
    result = replace(NOTHING_YET, stage="import")
    for package in packages:
        result = result.then(done.get(package) or _import(cell, package, modules[package], jobs))
        if not result.passed:
            return replace(result, stage="import", cause=f"import {package}: {result.cause}")
    return result


def _import(cell: Cell, package: str, names: Sequence[str], jobs: JobRunner) -> Result:
    options: dict[str, object] = {"modules": list(names)}
    if package == "torch":
        options["cuda"] = cell.axes["cuda"]
    step = _IMPORT_TORCH if names[0] == "torch" else IMPORTS
    return jobs.run_call(StepCall(step, cell, options=options))


def with_pip_check(imported: Result, clash: str | None) -> Result:
    """A failed import is the worse news, so a clash of declared pins shows only without one."""
    if clash and imported.passed:
        return replace(imported, outcome=Outcome.FAIL, stage="pip-check", cause=clash)
    return imported
