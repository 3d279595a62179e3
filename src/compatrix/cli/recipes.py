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
from compatrix.sources.conda.source import CondaForge


def add_cells(parser: argparse.ArgumentParser) -> None:
    flags.add_matrix_file(parser)
    flags.add_repeatable(parser, "--axis", "--only", "--cell")


def recipe_cells(
    arguments: argparse.Namespace, recipes: Sequence[Path]
) -> tuple[Matrix, CondaForge, list[Cell]]:
    """The chosen cells that build recipes. Given recipes make conda-forge the only source."""
    given = flags.overrides(arguments)
    if recipes:
        given = replace(given, axes={**given.axes, "source": ["conda-forge"]})
    matrix = flags.matrix(arguments, given)
    matrix = replace(matrix, recipes=tuple(map(find_recipe, recipes)) or matrix.recipes)
    if not matrix.recipes:
        raise InputError("there is no recipe; name its folder, or add `recipe:` to the matrix")
    source = CondaForge(matrix)
    chosen = select_cells(arguments, matrix)[0]
    cells = [c for c in chosen if c.axes["source"] == "conda-forge" and source.builds_for(c)]
    if not cells:
        raise InputError("no chosen cell builds a recipe; those with source conda-forge do")
    return matrix, source, cells
