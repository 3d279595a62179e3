"""A cell's `link` check: its binaries are read, and none is run."""

import functools
import time
from dataclasses import replace
from pathlib import Path

from compatrix import binaries
from compatrix.binaries.verdict import STAGE, Target, judge
from compatrix.config.paths import shipped
from compatrix.envs import inspecting
from compatrix.errors import MachineError
from compatrix.model.cell import Cell
from compatrix.model.check import in_cell
from compatrix.model.keys import LINK, LINK_KEY
from compatrix.model.matrix import Matrix
from compatrix.model.outcome import Outcome
from compatrix.model.result import WHOLE, Result
from compatrix.runner.context import RunContext
from compatrix.runner.execute import blocking
from compatrix.runner.options import Linking
from compatrix.runner.plan import Job
from compatrix.runner.record import CellRecord, Inputs
from compatrix.sources.lock import Lock
from compatrix.sources.protocol import Refused, as_result
from compatrix.system.hashing import digest, file_digest

_BEFORE_INSTALLED = ("solve", "build", "install")


def check_links(context: RunContext, record: CellRecord, cell: Cell, env: Result) -> None:
    """`env` is how the cell's own check ended.

    Unless it is asked for, a cell gets a row only if it has binaries and is installed here.
    """
    matrix, linking = context.matrix, context.options.linking
    if linking is Linking.NONE:
        return
    is_asked = linking is Linking.ALL or LINK in matrix.routes
    job, inputs = Job(cell, cell_check=LINK_KEY), Inputs()
    is_installed = env.stage not in _BEFORE_INSTALLED and not _is_kept_only(context, cell)
    has_row = is_asked or linking is Linking.INSTALLED or record.has_rows(job)
    has_row = has_row or bool(_cards(matrix, cell))
    try:
        if is_installed or has_row:
            inputs.lock = _lock(context, cell)
    except (Refused, MachineError, OSError):
        pass
    if inputs.lock is None:
        result = blocking.by_environment(job, env)
        if has_row and result:
            _save(context, record, job, inputs, result)
        return

    target = _target(context, cell, is_installed)
    inputs.fingerprint = _fingerprint(tuple(target.cards), frozenset(target.libraries))
    rows = record.current(job, inputs) if has_row else []
    if rows:
        context.listener.planned(1)
        record.keep(job, rows)
    elif is_installed or is_asked:
        result, has_binaries = _inspect(context, inputs.lock, target, is_installed)
        if has_row or has_binaries or not result.passed:
            _save(context, record, job, inputs, result)
    else:
        cause = "it is not installed here; --route link fetches and inspects it"
        _save(context, record, job, inputs, Result(Outcome.NOT_RUN, "solve", cause))


def _is_kept_only(context: RunContext, cell: Cell) -> bool:
    """Whether its environment's row may be another machine's."""
    host = context.host
    return host.solve_only or cell.axes["platform"] not in (host.platform, host.emulated)


def _save(
    context: RunContext, record: CellRecord, job: Job, inputs: Inputs, result: Result
) -> None:
    context.listener.planned(1)
    record.save(job, inputs, {WHOLE: result})


def _lock(context: RunContext, cell: Cell) -> Lock:
    """With what every case needs, as a script's header may be all that names its packages."""
    locks = context.resolver.locks(cell)
    try:
        return locks.extended(_common_needs(context.matrix, cell))
    except Refused:
        # The cases' own rows say why.
        return locks.base()


def _common_needs(matrix: Matrix, cell: Cell) -> list[str]:
    if matrix.link_needs is not None:
        return list(matrix.link_needs)
    # What the built-in cases need is no part of the user's environment.
    is_built_in = any(str(case.path).startswith(f"{shipped('smoke')}/") for case in matrix.cases)
    if not matrix.cases or matrix.makers or is_built_in:
        return []
    common = set(matrix.cases[0].needs).intersection(*(case.needs for case in matrix.cases))
    return sorted({in_cell(need, cell.pins, on_gpu=False) for need in common})


def _cards(matrix: Matrix, cell: Cell) -> tuple[str, ...]:
    """A Mac has no such card, and `cuda: cpu` asks for builds that use none."""
    is_for_the_cpu = cell.axes["cuda"] == "cpu" and cell.axes["source"] != "existing"
    return () if is_for_the_cpu or cell.axes["platform"].startswith("osx") else matrix.gpus


def _target(context: RunContext, cell: Cell, is_installed: bool) -> Target:
    libraries = frozenset[str]()
    if is_installed and cell.axes["platform"] == context.host.platform:
        libraries = context.libraries
    cards = _cards(context.matrix, cell)
    return Target(cell.axes["platform"], cell.axes["python"], cards, libraries)


def _inspect(
    context: RunContext, lock: Lock, target: Target, is_installed: bool
) -> tuple[Result, bool]:
    """The result, and whether there was any binary."""
    try:
        if is_installed:
            found = inspecting.of_installed(context.resolver, lock)
        else:
            disk, say = context.options.disk, context.listener.note
            found = inspecting.of_fetched(context.resolver, lock, disk, say)
        began = time.monotonic()
        result = replace(judge(found.packages, target), seconds=time.monotonic() - began)
    except Refused as refused:
        # What a case adds could not be installed, which is that case's finding.
        return Result(Outcome.NOT_RUN, refused.stage, refused.cause, refused.log), False
    except (MachineError, OSError) as error:
        return as_result(error, STAGE), False
    if found.unread:
        log = "".join(f"not read: {reason}\n" for reason in found.unread) + result.log
        result = replace(result, log=log, needs=None)
        if result.passed:
            result = Result(Outcome.NOT_RUN, STAGE, found.unread[0], log)
    return result, any(package.inventory.libraries for package in found.packages)


@functools.cache
def _fingerprint(cards: tuple[str, ...], libraries: frozenset[str]) -> str:
    code = [file_digest(file) for file in sorted(Path(binaries.__path__[0]).glob("*.py"))]
    return digest(digest(code), cards, sorted(libraries))
