"""A cell for each variant that a recipe's own config, or its feedstock, asks for."""

import logging
import math
import time
from collections.abc import Sequence

from compatrix.model.axes import ENV_AXIS, VARIANT
from compatrix.model.cell import Cell
from compatrix.model.matrix import Matrix
from compatrix.model.outcome import Outcome
from compatrix.recipes.causes import BuildFailed
from compatrix.recipes.variants import CUDA, EMPTY, bare, is_plain_cpython
from compatrix.sources.conda.source import CondaForge
from compatrix.sources.protocol import Refused

_log = logging.getLogger(__name__)
_PATIENCE_SECONDS = 5


def with_variants(source: CondaForge, matrix: Matrix, cells: Sequence[Cell]) -> list[Cell]:
    """A key that the matrix leaves open becomes an axis of the cells that build the recipe."""
    if not any(configs.has_variants for configs in source.recipes.configs):
        return list(cells)
    found, building = [], []
    errors: set[str] = set()
    speak_at = time.monotonic() + _PATIENCE_SECONDS
    for cell in cells:
        if time.monotonic() > speak_at:
            _log.warning(
                "Rendering the recipe for each cell, to find its variants. This is cached."
            )
            speak_at = math.inf
        if cell.axes["source"] != "conda-forge" or not source.builds_for(cell):
            found.append(cell)
            continue
        try:
            variants = []
            starts = _pythons_and_cudas(source, matrix, cell)
            for one in starts:
                variants += _with_choices(source, one)
            if len(starts) > 1:
                # If all are skipped, one stays to say so.
                variants = [one for one in variants if not _is_skipped(source, one)] or variants[:1]
        except (Refused, BuildFailed) as error:
            # Its row will say so too.
            if isinstance(error, BuildFailed) and str(error) not in errors:
                errors.add(str(error))
                _log.warning("note: the recipe's variants are not known: %s", error)
            found.append(cell)
            continue
        found += variants
        building += variants
    _note_left_out(source, building)
    return list(dict.fromkeys(found))


def _pythons_and_cudas(source: CondaForge, matrix: Matrix, cell: Cell) -> list[Cell]:
    """Every cell has these two axes, so the recipe's values replace only their defaults."""
    if ENV_AXIS in cell.axes or matrix.environment.has_conda or cell.axes in matrix.include:
        return [cell]
    pythons, cudas = [], []
    for configs in source.recipes.configs:
        own = configs.own(cell.axes["platform"])
        if matrix.axes["python"].is_default:
            for one in own.get("python", ()):
                if is_plain_cpython(one):
                    pythons.append(bare(one))
        if matrix.axes["cuda"].is_default and configs.recipe.may_read(CUDA):
            for one in own.get(CUDA, ()):
                cudas.append("default" if one == "None" else one)
    cells = []
    for python in pythons or [cell.axes["python"]]:
        for cuda in cudas or [cell.axes["cuda"]]:
            minor = ".".join(python.split(".")[:2])
            cells.append(cell.with_axes({"python": minor, "cuda": cuda}))
    return cells


def _with_choices(source: CondaForge, cell: Cell) -> list[Cell]:
    cells = []
    for choice in source.recipes.choices(cell.axes["platform"], source.wanted(cell)):
        further = {VARIANT + key: value or EMPTY for key, value in choice.items()}
        cells.append(cell.with_axes(further))
    return cells


def _is_skipped(source: CondaForge, cell: Cell) -> bool:
    try:
        source.recipes.plans(cell.axes["platform"], source.wanted(cell))
    except Refused as refused:
        return refused.outcome == Outcome.UNAVAILABLE
    return False


def _note_left_out(source: CondaForge, cells: Sequence[Cell]) -> None:
    """The values of a recipe's config that the matrix leaves out, or the recipe skips."""
    for configs in source.recipes.configs:
        listed: dict[str, dict[str, None]] = {}
        chosen: dict[str, set[str]] = {}
        for cell in cells:
            platform, wanted = cell.axes["platform"], source.wanted(cell)
            values = {**configs.picked(platform, wanted.values, wanted.versions), **wanted.values}
            for key, own in configs.own(platform).items():
                if key in values and configs.recipe.may_read(key):
                    listed.setdefault(key, {}).update(dict.fromkeys(map(bare, own)))
                    chosen.setdefault(key, set()).add(bare(values[key]))
        for key in listed:
            left = ", ".join(value or EMPTY for value in listed[key] if value not in chosen[key])
            if left:
                file = configs.recipe.configs[-1]
                _log.warning("note: %s also has %s %s, which no cell builds", file, key, left)
