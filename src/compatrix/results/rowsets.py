"""Opening files and stores as one set of rows."""

import contextlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from compatrix.model.row import Row
from compatrix.model.selection import Selection
from compatrix.results import database, environments, jsonl, parquet
from compatrix.results.codec import BadRow
from compatrix.results.counting import rows_that_count
from compatrix.results.indexed import JsonlFile, ParquetFile
from compatrix.results.outline import Outline
from compatrix.results.rowset import CaseTimes, Listed, RowSet
from compatrix.results.shelf import Skimmed
from compatrix.results.staleness import Staleness
from compatrix.results.store import Store

#: This much JSONL is read in less time than DuckDB takes to start.
SMALL_BYTES = 16 * 2**20


class Union(RowSet):
    """Several sets as one, which gives the row that counts for each check."""

    def __init__(self, parts: Iterable[RowSet]) -> None:
        self._parts = list(parts)
        self._is_merged = len(self._parts) == 1 and isinstance(self._parts[0], Store)
        self._holders: dict[str, list[RowSet]] = defaultdict(list)
        for part in self._parts:
            for cell in part.cell_ids():
                self._holders[cell].append(part)

    def cell_ids(self) -> list[str]:
        return sorted(self._holders)

    def every_run_in(self, cell: str, *, logs: bool = True) -> list[Row]:
        """All that the sets hold of a cell, before it is merged."""
        rows = []
        for part in self._holders.get(cell, ()):
            rows += part.rows_in(cell, logs=logs)
        return rows

    def rows_in(self, cell: str, *, logs: bool = True) -> list[Row]:
        rows = self.every_run_in(cell, logs=logs)
        return rows if self._is_merged else rows_that_count(rows)

    def outline_of(self, cell: str) -> Outline:
        return self._parts[0].outline_of(cell) if self._is_merged else super().outline_of(cell)

    def first_in(self, cell: str) -> Row | None:
        return self._holders[cell][0].first_in(cell) if cell in self._holders else None

    def axes_of(self, cell: str) -> Mapping[str, str]:
        row = self.first_in(cell)
        return row.axes if row else {}

    def case_times(self) -> CaseTimes:
        times: CaseTimes = {}
        for part in self._parts:
            for key, time in part.case_times().items():
                times[key] = max(time, times.get(key, ""))
        return times

    def narrowed(self, cells: Collection[str], selection: Selection) -> "Union":
        return Union(part.narrowed(cells, selection) for part in self._parts)

    def fingerprints(self) -> Mapping[str, int]:
        return self._parts[0].fingerprints() if len(self._parts) == 1 else {}


@contextlib.contextmanager
def opened(paths: Sequence[Path], *, read_all: bool = False) -> Iterator[Union]:
    """The rows of JSONL files, Parquet files and `--out` folders.

    With `read_all`, no time is spent on what would serve to narrow or compare them.
    """
    with contextlib.ExitStack() as stack:
        db = stack.enter_context(database.Database())
        parts: list[RowSet] = []
        size = 0
        for path in paths:
            if path.is_dir():
                parts.append(stack.enter_context(Store(path, create=False)))
            elif parquet.is_parquet(path):
                parts.append(ParquetFile(db, path))
            else:
                plain = jsonl.unpacked(path, db.new_file)
                size += plain.stat().st_size
                if size <= SMALL_BYTES:
                    parts.append(Listed(jsonl.scan(plain, path)))
                elif read_all:
                    parts.append(_skimmed(db, plain, path))
                else:
                    parts.append(JsonlFile(db, plain, path))
        yield Union(parts)


def _skimmed(db: database.Database, path: Path, name: Path) -> RowSet:
    try:
        return Skimmed(path, name)
    except BadRow:
        return jsonl.mended(path, name, db.new_file())


def outlines(rows: RowSet, selection: Selection, staleness: Staleness) -> Iterator[Outline]:
    """Of each cell that has a selected row, with `out_of_date` set."""
    cells = sorted(set(selection.cells)) or rows.cell_ids()
    rows = rows.narrowed(cells, selection)
    # The passes that one row stands for have its cell, its packages and its maker.
    by_check = selection.cases or selection.routes or selection.options
    for cell in cells:
        outline = None if by_check else rows.outline_of(cell)
        if outline is None or not all(staleness.are_current(*some) for some in outline.passes):
            outline = Outline(rows.rows_in(cell, logs=False))
        chosen = [staleness.mark(row) for row in selection.rows(outline.rows)]
        if chosen:
            yield Outline(chosen, [some for some in outline.passes if selection.has_row(some[0])])


def has_any(rows: RowSet, selection: Selection) -> bool:
    if not selection.narrows:
        return bool(rows.cell_ids())
    cells = selection.cells or rows.cell_ids()
    rows = rows.narrowed(cells, selection)
    return any(any(selection.rows(rows.rows_in(cell, logs=False))) for cell in cells)


def staleness_of(rows: RowSet, file: Path | None = None) -> Staleness:
    def find_replaced() -> set[tuple[str, str]]:
        return environments.replaced(environments.rows_of_files(rows))

    return Staleness(rows.case_times(), set(rows.cell_ids()), find_replaced, file=file)
