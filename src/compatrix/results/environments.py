"""Which cells stand for an earlier state of their environment file.

The axis `env` is a digest of the file's packages, so an edit of the file makes other cells.
"""

from collections import defaultdict
from collections.abc import Iterable

from compatrix.model.axes import ENV_AXIS, FIXED
from compatrix.model.keys import ENV
from compatrix.model.row import Row
from compatrix.results.counting import moment
from compatrix.results.rowset import RowSet


def is_of_a_file(row: Row) -> bool:
    return bool(row.origin and row.origin.env and ENV_AXIS in row.axes)


def rows_of_files(rows: RowSet) -> Iterable[Row]:
    """The rows of the cells that environment files made."""
    cells = [first.cell for first in rows.first_rows(rows.cell_ids()) if ENV_AXIS in first.axes]
    for own in rows.rows_of(cells, logs=False):
        yield from own


def replaced(rows: Iterable[Row]) -> set[tuple[str, str]]:
    """Each cell, with its setup, whose file has since been run with other packages."""
    runs: dict[tuple[object, ...], list[Row]] = defaultdict(list)
    for row in rows:
        if row.route == ENV and row.origin and is_of_a_file(row):
            target = [row.axes.get(axis) for axis in FIXED]
            runs[(row.variant.setup, *target, *sorted(row.origin.axes))].append(row)
    found = set()
    for own in runs.values():
        newest = max(own, key=lambda row: (moment(row.time), row.axes[ENV_AXIS]))
        for row in own:
            if row.axes[ENV_AXIS] != newest.axes[ENV_AXIS]:
                found.add((row.cell, row.variant.setup))
    return found
