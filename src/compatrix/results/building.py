"""From a check's results to its rows."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

from compatrix.model.case import as_text
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.keys import ENV, item_name
from compatrix.model.matrix import Matrix
from compatrix.model.outcome import Outcome
from compatrix.model.result import Results, reported
from compatrix.model.row import Row
from compatrix.routes import registry
from compatrix.system import machine
from compatrix.system.redact import one_line, storable


def template(
    matrix: Matrix, cell: Cell, check: Check | None, flags: Sequence[str], ran_on: str
) -> Row:
    """The fields that all the rows of one run of a check share, its time among them."""
    row = Row(cell=cell.id, axes=cell.axes, route=ENV, outcome=Outcome.NOT_RUN, machine=ran_on)
    row.patches, row.relaxed, row.tightened, row.from_pypi = [], [], [], []
    row.command = _repeat_command(matrix, cell, check, flags)
    if check:
        row.case = check.case.name
        row.case_hash = check.case.hash
        row.options = check.options
        row.route = check.route.name
        row.made_with = check.maker.axes if check.maker else None
    return row


def rows_of(shared: Row, results: Results, *, has_items: bool = False) -> list[Row]:
    """`has_items` says that the items are those of `items()`, which can run one at a time."""
    execution = "native" if shared.axes["platform"] == machine.subdir() else "emulated"
    gpu = machine.gpu() if shared.options.get("device") == "cuda" else None
    rows = []
    for item, result in reported(results).items():
        row = replace(
            shared,
            case=item_name(shared.case, item) if shared.case else None,
            stage=result.stage or ("run" if shared.case else "solve"),
            outcome=result.outcome,
            cause=result.cause and one_line(result.cause),
            seconds=round(result.seconds, 3),
            peak_memory=result.peak_memory,
            log=storable(result.log),
            metrics=result.metrics,
            inputs=result.inputs,
            witness=result.witness,
            blocked_by=result.blocked_by,
        )
        if has_items and item and result.failed:
            whole, own = (f" --case {shlex.quote(one.case or '')} " for one in (shared, row))
            row.command = row.command.replace(whole, own, 1)
        if result.executed:
            row.execution, row.gpu = execution, gpu
        if result.passed:
            row.reused_from, row.reuse = result.reused_from, result.reuse
        rows.append(row)
    return rows


def with_known(row: Row, check: Check | None, matrix: Matrix) -> Row:
    """The row as the matrix's `known` entries see it now. The same object if nothing changes."""
    known, link = False, check.case.header.link if check else None
    for entry in matrix.known:
        if not entry.explains(row.outcome, row.cause):
            continue
        if entry.concerns(row.case, row.route, row.options, row.axes, row.packages):
            known, link = True, entry.link or link
            break
    if (known, link) == (row.known, row.link):
        return row
    return replace(row, known=known, link=link)


def _repeat_command(matrix: Matrix, cell: Cell, check: Check | None, flags: Sequence[str]) -> str:
    if check and check.route.name not in registry.by_name():
        # Such as the `outputs` of `compare`, which no `compatrix run` can name.
        return ""
    words = ["compatrix", "run", *matrix.origin.arguments]
    # An interpreter that is tested as it is has only the one cell.
    if cell.axes["source"] != "existing":
        words += _missing_axes(matrix, cell)
        words += ["--cell", cell.id]
    if check:
        words += ["--case", check.case.name, "--route", check.route.name]
        for name, option in check.options.items():
            words += ["--option", f"{name}={as_text(option)}"]
        if check.maker:
            words += ["--maker", check.maker.id]
    else:
        words += ["--route", ENV]
    words += [*flags, "--fresh", "--no-reuse"]
    if matrix.origin.command:
        words += ["--", *matrix.origin.command]
    return shlex.join(words)


def _missing_axes(matrix: Matrix, cell: Cell) -> list[str]:
    """A search makes cells that its matrix does not list."""
    words: list[str] = []
    if cell.axes in matrix.include:
        return words
    for name, value in cell.axes.items():
        if name not in matrix.axes or value not in matrix.axes[name].values:
            words += ["--axis", f"{name}={value}"]
    return words
