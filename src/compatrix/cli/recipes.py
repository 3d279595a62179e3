"""The cells for which `build` and `feedstock` take a recipe."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from compatrix.cli import flags
from compatrix.cli.selection import select_cells
from compatrix.errors import InputError
from compatrix.model.cell import Cell
from compatrix.model.matrix import Matrix
from compatrix.recipes.recipe import find_recipe
from compatrix.runner.run import open_resolver
from compatrix.sources.conda.source import CondaForge


def add_cells(parser: argparse.ArgumentParser) -> None:
    flags.add_matrix_file(parser)
    flags.add_repeatable(parser, "--axis", "--only", "--cell")


def recipe_cells(
    arguments: argparse.Namespace, recipes: Sequence[Path], *, own_variants: bool = True
) -> tuple[Matrix, CondaForge, list[Cell]]:
    """The chosen cells that build recipes. Given recipes make conda-forge the only source.

    Without `own_variants`, a recipe's config adds no cell to the matrix's.
    """
    given = flags.overrides(arguments)
    if recipes:
        given = replace(given, axes={**given.axes, "source": ["conda-forge"]})
    # Its notes are about cases, and none runs.
    matrix = flags.matrix(arguments, given, with_notes=False)
    matrix = replace(matrix, recipes=tuple(map(find_recipe, recipes)) or matrix.recipes)
    if not matrix.recipes:
        raise InputError("there is no recipe; name its folder, or add `recipe:` to the matrix")
    if own_variants:
        resolver = open_resolver(matrix, flags.run_options(arguments))
        source, every = resolver.source("conda-forge"), resolver.cells(keep=False)
        assert isinstance(source, CondaForge)
        chosen = select_cells(arguments, matrix, every)[0]
    else:
        source, chosen = CondaForge(matrix), select_cells(arguments, replace(matrix, recipes=()))[0]
    cells = []
    for cell in chosen:
        if cell.axes["source"] == "conda-forge" and source.builds_for(cell):
            cells.append(cell)
    if not cells:
        raise InputError("no chosen cell builds a recipe; those with source conda-forge do")
    return matrix, source, cells
