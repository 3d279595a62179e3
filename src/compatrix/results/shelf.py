"""What is known of each cell, waiting in a temporary file because memory cannot hold it all."""

import io
import operator
import pickle
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any, Self

from compatrix.model.row import FIELDS, Row
from compatrix.results.staleness import case_times
from compatrix.results.store import CaseTimes

_field_values = operator.attrgetter(*FIELDS)


class Shelf:
    """A `RowSet` that gives back the rows that were added, in their order."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (closed on exit)
        self._offsets: dict[str, list[int]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def add(self, rows: Sequence[Row]) -> None:
        """Some rows of one cell."""
        # A tuple is pickled three times as fast as a row.
        self.add_packed(rows[0].cell, [_field_values(row) for row in rows])

    def add_packed(self, cell: str, packed: Sequence[Sequence[Any]]) -> None:
        """Rows in the form that `unpack` takes."""
        self._offsets.setdefault(cell, []).append(self._file.seek(0, io.SEEK_END))
        pickle.dump(packed, self._file)

    def unpack(self, values: Sequence[Any]) -> Row:
        return Row(**dict(zip(FIELDS, values, strict=True)))

    def cell_ids(self) -> list[str]:
        return list(self._offsets)

    def rows_in(self, cell: str, *, logs: bool = True) -> list[Row]:
        rows = []
        for offset in self._offsets.get(cell, ()):
            self._file.seek(offset)
            rows += [self.unpack(values) for values in pickle.load(self._file)]
        return rows

    def first_in(self, cell: str) -> Row | None:
        return next(iter(self.rows_in(cell)), None)

    def case_times(self) -> CaseTimes:
        return case_times(self._every_row())

    def _every_row(self) -> Iterator[Row]:
        for cell in self._offsets:
            yield from self.rows_in(cell)
