"""Rows arranged by cell, under the versions that were really installed."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from compatrix.model.axes import FIXED, is_package
from compatrix.model.keys import ENV
from compatrix.model.row import Row
from compatrix.results.merge import uneven
from compatrix.results.summary import version_order

GPU = "cuda"


@dataclass(frozen=True)
class CellRows:
    """A cell with its rows, among them a `not-run` one for each check that it lacks."""

    id: str
    #: Its axes, with the version that was solved in place of `2.10`, `latest` or `auto`.
    values: Mapping[str, str]
    rows: Sequence[Row]


def cells_of(rows: Sequence[Row]) -> list[CellRows]:
    by_cell: dict[str, list[Row]] = defaultdict(list)
    for row in itertools.chain(rows, uneven(rows)):
        by_cell[row.cell].append(row)
    solved = {cell: _solved(own) for cell, own in by_cell.items()}

    meanings: dict[tuple[str, str], set[str]] = defaultdict(set)
    for cell, versions in solved.items():
        written = by_cell[cell][0].axes
        for axis, version in versions.items():
            meanings[axis, written[axis]].add(version)

    cells = []
    for cell, own in by_cell.items():
        values = dict(own[0].axes)
        for axis, value in values.items():
            # A cell that did not solve stands beside those that did, if its value has one meaning.
            if value != "auto" and len(meanings[axis, value]) == 1:
                (values[axis],) = meanings[axis, value]
        cells.append(CellRows(cell, values | solved[cell], own))
    return cells


def _solved(rows: Sequence[Row]) -> dict[str, str]:
    """The version of each package axis, where all the cell's rows had the same."""
    locks = {id(row.packages): row.packages for row in rows}.values()
    versions = {}
    for axis, value in rows[0].axes.items():
        found = {lock[axis] for lock in locks if axis in lock}
        if is_package(axis) and len(found) == 1 and "+" not in value:
            versions[axis] = without_label(found.pop())
    return versions


def without_label(version: str) -> str:
    """The label in 2.7.1+cu126 is the business of the cuda axis."""
    return version.partition("+")[0]


def axes_of(cells: Iterable[CellRows]) -> dict[str, list[str]]:
    """Each axis with its values in order; packages first."""
    values: dict[str, set[str]] = defaultdict(set)
    for cell in cells:
        for axis, value in cell.values.items():
            values[axis].add(value)
    return {axis: sorted(values[axis], key=version_order) for axis in sorted(values, key=_order)}


def _order(axis: str) -> tuple[bool, bool, str]:
    return axis in FIXED, axis != "torch", axis


def varying_axes_of(cells: Iterable[CellRows]) -> list[str]:
    return [axis for axis, values in axes_of(cells).items() if len(values) > 1]


def device_of(row: Row) -> str | None:
    """Where the check ran, or was to run. An installation has no device."""
    if row.route == ENV:
        return None
    if row.gpu:
        return GPU
    return str(row.options.get("device", "cpu"))


def check_name(row: Row) -> str:
    """Tells a check from the others of its cell, for a reader and in a link."""
    name = f"{row.label} · {row.route}" if row.label else row.route
    return f"{name} · made with {row.maker}" if row.maker else name


def address(row: Row) -> list[str]:
    """What a link to a row holds."""
    return [row.cell, check_name(row)]
