"""The cells and checks that a command's flags choose."""

import argparse
from collections.abc import Sequence
from dataclasses import replace

from compatrix.cli import flags
from compatrix.config.checks import checks_of
from compatrix.errors import InputError, suggest
from compatrix.model.axes import Range
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.expand import expand, select
from compatrix.model.matrix import Matrix
from compatrix.model.sampling import pairwise


def select_cells(
    arguments: argparse.Namespace, matrix: Matrix, every: Sequence[Cell] | None = None
) -> tuple[list[Cell], list[Cell]]:
    """The chosen cells, and those that `--sample` leaves out. `every` saves expanding again."""

    def versions(source: str, name: str, wanted: Range) -> list[str]:
        # Only a range needs the index, and with it the slow imports.
        from compatrix.runner.run import open_resolver

        resolver = open_resolver(matrix, flags.run_options(arguments))
        return resolver.versions.of_range(source, name, wanted, keep=False)

    cells = select(every or expand(matrix, versions), flags.only(arguments), arguments.cell)
    if not getattr(arguments, "sample", None):
        return cells, []
    sample = set(pairwise(cells))
    return [c for c in cells if c in sample], [c for c in cells if c not in sample]


def select_checks(arguments: argparse.Namespace, matrix: Matrix) -> list[Check]:
    options = flags.pairs("--option", arguments.option)
    makers = {maker.id: maker for maker in matrix.makers}
    chosen = getattr(arguments, "maker", [])
    for name in chosen:
        if name not in makers:
            raise InputError(f"--maker: no maker is named {name!r}; {suggest(name, makers)}")
    if chosen:
        matrix = replace(matrix, makers=tuple(makers[name] for name in dict.fromkeys(chosen)))
    return checks_of(matrix, arguments.case, arguments.route, options)
