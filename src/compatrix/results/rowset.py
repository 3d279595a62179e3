"""What every keeper of rows offers: one cell's rows at a time, so a million need little memory."""

import abc
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from compatrix.model.keys import case_of
from compatrix.model.row import Row
from compatrix.model.selection import Selection
from compatrix.results.outline import Outline

#: For each case, the words after `--` that made it, and a hash of it: the time of the newest row.
CaseTimes = dict[tuple[str, str, str], str]


class RowSet(abc.ABC):
    """It may hold several runs of one check."""

    @abc.abstractmethod
    def cell_ids(self) -> list[str]: ...

    @abc.abstractmethod
    def rows_in(self, cell: str, *, logs: bool = True) -> list[Row]:
        """Without `logs`, a set may leave them empty."""

    def outline_of(self, cell: str) -> Outline:
        return Outline(self.rows_in(cell, logs=False))

    def first_in(self, cell: str) -> Row | None:
        return next(iter(self.rows_in(cell, logs=False)), None)

    def case_times(self) -> CaseTimes:
        return case_times(itertools.chain.from_iterable(map(self.rows_in, self.cell_ids())))

    def narrowed(self, cells: Collection[str], selection: Selection) -> "RowSet":
        """A set that is quicker to read, with at least the selected checks of these cells."""
        return self

    def fingerprints(self) -> Mapping[str, int]:
        """For some cells, a number that another set shares only if no verdict there differs."""
        return {}


class Listed(RowSet):
    """Rows that are few enough to be held in memory."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._cells: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            self._cells[row.cell].append(row)

    def cell_ids(self) -> list[str]:
        return list(self._cells)

    def rows_in(self, cell: str, *, logs: bool = True) -> list[Row]:
        return list(self._cells.get(cell, ()))


def case_times(rows: Iterable[Row]) -> CaseTimes:
    times: CaseTimes = {}
    for row in rows:
        if row.case_hash:
            key = (case_of(row.case), row.variant.command, row.case_hash)
            times[key] = max(row.time, times.get(key, ""))
    return times
