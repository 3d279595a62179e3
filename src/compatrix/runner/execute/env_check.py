"""A cell's own check: install, `pip check`, imports, and the tests of its recipes."""

import re
import time
from collections.abc import Sequence
from dataclasses import replace

from compatrix.model.cell import Cell
from compatrix.model.names import requirement_name
from compatrix.model.result import NOTHING_YET, Result
from compatrix.runner.context import RunContext
from compatrix.runner.execute import variables
from compatrix.runner.execute.imports import import_each, with_pip_check
from compatrix.sources.lock import Lock


def check_environment(context: RunContext, cell: Cell, lock: Lock) -> Result:
    result = _install_and_import(context, cell, lock)
    if not context.matrix.recipes or not (result.passed or result.stage == "pip-check"):
        return result
    # Only a recipe needs it, and it is slow to import.
    from compatrix.sources.conda.source import CondaForge

    source = context.resolver.source_of(cell)
    if not isinstance(source, CondaForge):
        return result
    tested = source.test_recipes(cell, lock, variables.for_recipe_tests(context.matrix.env))
    if tested.passed:
        tested = replace(tested, outcome=result.outcome, stage=result.stage, cause=result.cause)
    return result.then(tested)


def _install_and_import(context: RunContext, cell: Cell, lock: Lock) -> Result:
    began = time.monotonic()
    environments = context.resolver.environments
    # Artifacts that have all been installed before, and fit together, need not be again.
    owners = context.steps.owners(lock, install=False) if context.policy.speedups else None
    if owners and not lock.relaxed and owners.is_consistent():
        result = _import_named(context, cell, lock)
        if result.reused_from:
            note = "each of its packages has been installed before, and their requirements agree"
            return replace(result, reuse=f"{note}\n{result.reuse}")
    env = context.resolver.install(lock)
    clash, said = context.resolver.clashes(lock)
    log = re.sub(r"(?m)^Using Python .* at: .*\n", "", environments.install_log(env)) + said
    installed = replace(NOTHING_YET, log=log, seconds=time.monotonic() - began, executed=True)
    return with_pip_check(installed.then(_import_named(context, cell, lock)), clash)


def _import_named(context: RunContext, cell: Cell, lock: Lock) -> Result:
    if not context.matrix.check_imports:
        return replace(NOTHING_YET, stage="pip-check")
    named = [*cell.pins, *map(requirement_name, context.matrix.packages)]
    for artifact in lock.artifacts:
        if any(checksum.startswith("tree:") for checksum in artifact.hashes):
            named.append(artifact.name)
    if lock.cuda != "default":
        # However torch came into the cell, it has to be the build that the cell is named for.
        named.append("torch")
    modules: dict[str, Sequence[str]] = {}
    for name in named:
        if name in lock.by_name:
            modules[name] = context.resolver.modules(lock, name)

    def is_first(package: str) -> bool:
        identity = lock.by_name[package].identity
        return context.first_importers.setdefault(identity, cell.id) == cell.id

    return import_each(cell, modules, context.jobs, is_first)
