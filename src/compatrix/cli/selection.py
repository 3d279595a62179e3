"""The cells and checks that a command's flags choose."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from compatrix.cli import flags
from compatrix.config.checks import checks_of
from compatrix.errors import InputError
from compatrix.model.axes import Range
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.expand import expand, pairwise, select
from compatrix.model.keys import case_of, item_name, item_of
from compatrix.model.matrix import Matrix
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row


def select_cells(
    arguments: argparse.Namespace, matrix: Matrix, every: Sequence[Cell] | None = None
) -> tuple[list[Cell], list[Cell]]:
    """The chosen cells, and those that `--sample` leaves out. `every` saves expanding again."""

    def versions(source: str, name: str, wanted: Range) -> list[str]:
        # Only a range needs the index, and with it the slow imports.
        from compatrix.runner.run import open_resolver

        resolver = open_resolver(matrix, flags.run_options(arguments))
        return resolver.versions.of_range(source, name, wanted, keep=False)

    if not every and matrix.recipes:
        # Only the builders can say which variants a recipe has.
        from compatrix.runner.run import open_resolver

        every = open_resolver(matrix, flags.run_options(arguments)).cells(keep=False)
    cells = select(every or expand(matrix, versions), flags.selection(arguments))
    if not getattr(arguments, "sample", None):
        return cells, []
    sample = set(pairwise(cells))
    return [c for c in cells if c in sample], [c for c in cells if c not in sample]


def select_checks(arguments: argparse.Namespace, matrix: Matrix) -> list[Check]:
    cases = tuple(_case_names(arguments, matrix))
    return checks_of(matrix, replace(flags.selection(arguments), cases=cases))


def require_items(checks: Sequence[Check], rows: Sequence[Row]) -> None:
    """Only a run can list a case's items, so a mistyped one shows afterwards."""
    wanted = {}
    for check in checks:
        if check.only_items:
            wanted[check.case.name] = check.only_items
    for name, items in wanted.items():
        its_rows = []
        for row in rows:
            if case_of(row.case) == name:
                its_rows.append(row)
        was_listed = any(row.outcome is Outcome.BLOCKED and not row.blocked_by for row in its_rows)
        if was_listed and not any(item_of(row.case) for row in its_rows):
            raise InputError(f"{name} has no item named {' or '.join(map(repr, items))}")


def _case_names(arguments: argparse.Namespace, matrix: Matrix) -> list[str]:
    """Those of `--case`, and of each argument that names items, as `builtin:NAME::ITEM` does."""
    with_items = []
    for text in getattr(arguments, "cases", None) or []:
        if item_of(text):
            name = Path(case_of(text).removeprefix("builtin:")).stem
            with_items.append(item_name(name, item_of(text)))
    if arguments.case or not with_items:
        return [*arguments.case, *with_items]
    narrowed = set(map(case_of, with_items))
    return [*with_items, *(case.name for case in matrix.cases if case.name not in narrowed)]
