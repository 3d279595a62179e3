"""The rows of files and stores, one cell at a time, so that a million need little memory."""

import contextlib
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from compatrix.model.keys import case_of
from compatrix.model.row import FIELDS, Row
from compatrix.results import environments, jsonl
from compatrix.results.counting import rows_that_count
from compatrix.results.row_values import Values
from compatrix.results.shelf import Shelf
from compatrix.results.staleness import Staleness
from compatrix.results.store import CaseTimes, Store

_BLOCK_BYTES = 2**20
_CELL = FIELDS.index("cell")
_case_and_time = operator.itemgetter(
    *map(FIELDS.index, ("case", "route", "origin", "case_hash", "time"))
)


class RowSet(Protocol):
    """A `Store` is one. The others may hold several runs of one check."""

    def cell_ids(self) -> list[str]: ...

    def rows_in(self, cell: str, *, logs: bool = True) -> list[Row]: ...

    def first_in(self, cell: str) -> Row | None: ...

    def case_times(self) -> CaseTimes: ...


class Spool(Shelf):
    """JSONL files, whose lines come in any order, sorted by cell onto a shelf."""

    def __init__(self) -> None:
        super().__init__()
        self._times: CaseTimes = {}

    def add_file(self, path: Path) -> None:
        block: list[Values] = []
        size = 0
        for values, length in jsonl.scan(path):
            if block and (values[_CELL] != block[0][_CELL] or size > _BLOCK_BYTES):
                self._add_block(block)
                block, size = [], 0
            block.append(values)
            size += length
        if block:
            self._add_block(block)

    def _add_block(self, block: Sequence[Values]) -> None:
        self.add_packed(block[0][_CELL], block)
        for case, route, origin, case_hash, time in map(_case_and_time, block):
            if case_hash:
                key = (case_of(case), origin.variant_of(route).command if origin else "", case_hash)
                if time >= self._times.get(key, ""):
                    self._times[key] = time

    def case_times(self) -> CaseTimes:
        return self._times


class Union:
    """Several sets as one, which gives the row that counts for each check."""

    def __init__(self, parts: Iterable[RowSet]) -> None:
        self._parts = list(parts)
        self._is_merged = len(self._parts) == 1 and isinstance(self._parts[0], Store)

    def cell_ids(self) -> list[str]:
        return sorted({cell for part in self._parts for cell in part.cell_ids()})

    def every_run_in(self, cell: str, *, logs: bool = True) -> list[Row]:
        """All that the sets hold of a cell, before it is merged."""
        rows = []
        for part in self._parts:
            rows += part.rows_in(cell, logs=logs)
        return rows

    def rows_in(self, cell: str, *, logs: bool = True) -> list[Row]:
        rows = self.every_run_in(cell, logs=logs)
        return rows if self._is_merged else rows_that_count(rows)

    def first_in(self, cell: str) -> Row | None:
        for part in self._parts:
            row = part.first_in(cell)
            if row is not None:
                return row
        return None

    def axes_of(self, cell: str) -> Mapping[str, str]:
        row = self.first_in(cell)
        return row.axes if row else {}

    def case_times(self) -> CaseTimes:
        times: CaseTimes = {}
        for part in self._parts:
            for key, time in part.case_times().items():
                times[key] = max(time, times.get(key, ""))
        return times


@contextlib.contextmanager
def opened(paths: Iterable[Path]) -> Iterator[Union]:
    """The rows of JSONL files and `--out` folders."""
    with contextlib.ExitStack() as stack:
        parts: list[RowSet] = []
        spool = None
        for path in paths:
            if path.is_dir():
                parts.append(stack.enter_context(Store(path, create=False)))
                continue
            if spool is None:
                spool = stack.enter_context(Spool())
                parts.append(spool)
            spool.add_file(path)
        yield Union(parts)


def staleness_of(rows: RowSet, file: Path | None = None) -> Staleness:
    def find_replaced() -> set[tuple[str, str]]:
        return environments.replaced(environments.rows_of_files(rows))

    return Staleness(rows.case_times(), set(rows.cell_ids()), find_replaced, file=file)
