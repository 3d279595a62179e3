"""What is known of each cell, waiting in a temporary file because memory cannot hold it all."""

import io
import pickle
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Self

from compatrix.model.row import Row
from compatrix.results.row_values import Values, row_of, values_of
from compatrix.results.staleness import case_times
from compatrix.results.store import CaseTimes


class Shelf:
    """A `RowSet` that gives back the rows that were added, in their order."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed on exit)
        self._offsets: dict[str, array[int]] = defaultdict(lambda: array("Q"))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, rows: Sequence[Row]) -> None:
        """Some rows of one cell."""
        self.add_packed(rows[0].cell, [values_of(row) for row in rows])

    def add_packed(self, cell: str, packed: Sequence[Values]) -> None:
        """Rows in the form that `unpack` takes."""
        self._offsets[cell].append(self._file.seek(0, io.SEEK_END))
        pickle.dump(packed, self._file)

    def unpack(self, values: Values) -> Row:
        return row_of(values)

    def cell_ids(self) -> list[str]:
        return list(self._offsets)

    def rows_in(self, cell: str, *, logs: bool = True) -> list[Row]:
        rows: list[Row] = []
        for offset in self._offsets.get(cell, ()):
            rows += map(self.unpack, self._packed_at(offset))
        if not logs:
            for row in rows:
                row.log = ""
        return rows

    def first_in(self, cell: str) -> Row | None:
        if cell not in self._offsets:
            return None
        return self.unpack(self._packed_at(self._offsets[cell][0])[0])

    def case_times(self) -> CaseTimes:
        return case_times(self._every_row())

    def _every_row(self) -> Iterator[Row]:
        for cell in self._offsets:
            yield from self.rows_in(cell)

    def _packed_at(self, offset: int) -> Sequence[Values]:
        self._file.seek(offset)
        packed: Sequence[Values] = pickle.load(self._file)
        return packed
