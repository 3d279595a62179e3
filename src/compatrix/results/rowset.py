"""Rows that are read one cell at a time, wherever they are kept."""

import abc
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path

from compatrix.model.keys import case_of
from compatrix.model.row import Row
from compatrix.model.selection import Selection
from compatrix.results.codec import Value
from compatrix.results.counting import rows_that_count
from compatrix.results.outline import Outline

#: For each case, the words after `--` that made it, and a hash of it: the time of the newest row.
CaseTimes = dict[tuple[str, str, str], str]


class Source(abc.ABC):
    """Files of rows as they were given: not yet checked, masked or merged."""

    @abc.abstractmethod
    def rows(self) -> Iterator[Row]:
        """All, in their order. An error names the file and the line."""

    @abc.abstractmethod
    def staged(self) -> Path:
        """The same rows in the same order, as Parquet."""

    @abc.abstractmethod
    def indexed(self, columns: str) -> str:
        """A relation with these expressions for each row, and with `line`, which counts from 0."""

    @abc.abstractmethod
    def read_at(
        self, index: str, condition: str, decode: Callable[[bytes], Value]
    ) -> Iterator[Value]:
        """The rows whose `line` in a relation meets the condition. After Unreadable, try `rows`."""


class RowSet(abc.ABC):
    """The row that counts for each check."""

    #: Where the rows' commands were given. Only a store knows that.
    working_folders: Sequence[Path] = ()

    @abc.abstractmethod
    def cell_ids(self) -> list[str]:
        """In order."""

    @abc.abstractmethod
    def rows_of(self, cells: Sequence[str], *, logs: bool = True) -> Iterator[list[Row]]:
        """For each of the cells its rows, if any, in the order of their keys."""

    def outlines(self, cells: Sequence[str]) -> Iterator[Outline]:
        """As `rows_of`. Logs may be missing, and so may all that is a pass's own."""
        return map(Outline, self.rows_of(cells, logs=False))

    def first_rows(self, cells: Sequence[str]) -> Iterator[Row]:
        for outline in self.outlines(cells):
            yield from outline.rows[:1]

    def rows(self) -> Iterator[Row]:
        for rows in self.rows_of(self.cell_ids()):
            yield from rows

    def count(self) -> int:
        return sum(map(len, self.rows_of(self.cell_ids())))

    def case_times(self) -> CaseTimes:
        """Rows that were merged away may still show which version of their case is the newest."""
        return times_of(self.rows())

    def case_hashes(self) -> Collection[tuple[str, str, str]]:
        """At least the keys of `case_times`."""
        return self.case_times().keys()

    def narrowed(self, selection: Selection) -> "RowSet":
        """With at least the selected rows."""
        return self

    def absent_ids(self) -> Collection[str]:
        """Further cells, whose rows are from before. They count for a cell that comes back."""
        return ()


def times_of(rows: Iterable[Row]) -> CaseTimes:
    times: CaseTimes = {}
    for row in rows:
        if row.case_hash:
            key = case_of(row.case), row.variant.command, row.case_hash
            times[key] = max(row.time, times.get(key, ""))
    return times


class RowList(RowSet):
    """In memory, from rows in any order."""

    def __init__(self, rows: Iterable[Row]) -> None:
        self._given = list(rows)
        self._cells: dict[str, list[Row]] = defaultdict(list)
        self._merged: set[str] = set()
        for row in self._given:
            self._cells[row.cell].append(row)

    def cell_ids(self) -> list[str]:
        return sorted(self._cells)

    def rows_of(self, cells: Sequence[str], *, logs: bool = True) -> Iterator[list[Row]]:
        for cell in cells:
            if cell in self._cells and cell not in self._merged:
                self._cells[cell] = rows_that_count(self._cells[cell])
                self._merged.add(cell)
            yield list(self._cells.get(cell, ()))

    def case_times(self) -> CaseTimes:
        return times_of(self._given)


class Joined(RowSet):
    """Two sets that have no cell in common."""

    def __init__(self, first: RowSet, second: RowSet) -> None:
        self._first, self._second = first, second

    def cell_ids(self) -> list[str]:
        return sorted({*self._first.cell_ids(), *self._second.cell_ids()})

    def rows_of(self, cells: Sequence[str], *, logs: bool = True) -> Iterator[list[Row]]:
        others = self._second.rows_of(cells, logs=logs)
        for rows, other in zip(self._first.rows_of(cells, logs=logs), others, strict=True):
            yield rows or other

    def outlines(self, cells: Sequence[str]) -> Iterator[Outline]:
        others = self._second.outlines(cells)
        for outline, other in zip(self._first.outlines(cells), others, strict=True):
            yield outline if outline.rows else other

    def count(self) -> int:
        return self._first.count() + self._second.count()

    def case_times(self) -> CaseTimes:
        return newest_times([self._first, self._second])


def newest_times(sets: Iterable[RowSet]) -> CaseTimes:
    times: CaseTimes = {}
    for rows in sets:
        for key, time in rows.case_times().items():
            times[key] = max(time, times.get(key, ""))
    return times
