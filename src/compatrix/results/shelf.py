"""Rows in a plain JSONL file, read cell by cell."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from compatrix.errors import InputError
from compatrix.model.row import Row
from compatrix.results import codec
from compatrix.results.rowset import RowSet

BUFFER = 2**16


class Lines(RowSet):
    """`starts` has, for each cell, where its lines start. `name` is what an error calls it."""

    def __init__(self, path: Path, starts: Mapping[str, Sequence[int]], name: Path) -> None:
        self.path, self._starts, self._name = path, starts, name
        self._is_masked = False

    def cell_ids(self) -> list[str]:
        return list(self._starts)

    def rows_in(self, cell: str, *, logs: bool = True) -> list[Row]:
        if cell not in self._starts:
            return []
        rows = []
        with self.path.open("rb", BUFFER) as stream:
            for start in self._starts[cell]:
                stream.seek(start)
                line = stream.readline()
                try:
                    rows.append(codec.decode_line(line, has_no_secret=self._is_masked))
                except codec.BadRow as error:
                    raise InputError(f"{self._place_of(start, cell)}: {error}") from None
        return rows

    def _place_of(self, start: int, cell: str) -> str:
        number = 1
        with self.path.open("rb") as stream:
            while stream.tell() < start and stream.readline():
                number += 1
        return f"{self._name}:{number}"


class Shelf(Lines):
    """A new file, which gives back the rows that were added, in their order."""

    def __init__(self, path: Path, name: Path | None = None) -> None:
        self._added: dict[str, array[int]] = defaultdict(lambda: array("Q"))
        super().__init__(path, self._added, name or path)
        #: The names of the axes of all that came through `add`.
        self.axes: set[str] = set()

    @property
    def count(self) -> int:
        return sum(map(len, self._added.values()))

    def add(self, rows: Iterable[Row]) -> None:
        """They were masked when they were made or read."""
        self.add_lines(map(self._line_of, rows))
        self._is_masked = True

    def _line_of(self, row: Row) -> tuple[str, bytes]:
        self.axes.update(row.axes)
        return row.cell, codec.encode(row.exported()) + b"\n"

    def add_lines(self, lines: Iterable[tuple[str, bytes]]) -> None:
        """Each with its cell. A shelf takes either these or rows."""
        with self.path.open("ab", BUFFER) as stream:
            start = stream.tell()
            for cell, line in lines:
                self._added[cell].append(start)
                start += stream.write(line)

    def _place_of(self, start: int, cell: str) -> str:
        return f"{self._name}: in the cell {cell}"
