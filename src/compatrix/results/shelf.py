"""Rows in a plain JSONL file, read cell by cell."""

import functools
import io
import itertools
import operator
from array import array
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

import msgspec

from compatrix.errors import InputError
from compatrix.model.keys import COMMAND, case_of
from compatrix.model.outcome import Outcome
from compatrix.model.row import SCHEMA, Row
from compatrix.results import codec
from compatrix.results.rowset import CaseTimes, RowSet, case_times

_BUFFER = 2**20


class Lines(RowSet):
    """`name` is what an error calls the file."""

    def __init__(self, path: Path, name: Path) -> None:
        self.path, self._name = path, name
        #: For each cell, where each stretch of its lines starts and ends.
        self._spans: dict[str, array[int]] = defaultdict(lambda: array("Q"))
        self._is_masked = False

    def note(self, cell: str, start: int, end: int) -> None:
        """These bytes of the file are lines of the cell."""
        spans = self._spans[cell]
        if spans and spans[-1] == start:
            spans[-1] = end
        else:
            spans.extend((start, end))

    def cell_ids(self) -> list[str]:
        return list(self._spans)

    def rows_in(self, cell: str, *, logs: bool = True) -> list[Row]:
        if cell not in self._spans:
            return []
        rows = []
        spans = self._spans[cell]
        with open(self.path, "rb") as stream:
            for start, end in zip(spans[::2], spans[1::2], strict=True):
                stream.seek(start)
                rows += self._decoded(io.BytesIO(stream.read(end - start)).readlines(), start, cell)
        return rows

    def _decoded(self, lines: Sequence[bytes], start: int, cell: str) -> list[Row]:
        try:
            return codec.decode_lines(lines, has_no_secret=self._is_masked)
        except codec.BadRow as error:
            place = self._place_of(start + sum(map(len, lines[: error.position])), cell)
            raise InputError(f"{place}: {error}") from None

    def _place_of(self, start: int, cell: str) -> str:
        number = 1
        with self.path.open("rb") as stream:
            while stream.tell() < start and stream.readline():
                number += 1
        return f"{self._name}:{number}"


class _Head(msgspec.Struct, gc=False):
    """What must be known of every row before the first is read."""

    schema: Annotated[int, msgspec.Meta(le=SCHEMA)]
    time: str
    cell: str
    route: str
    outcome: Outcome
    case: str | None = None
    case_hash: str | None = None
    origin: msgspec.Raw = msgspec.Raw()
    command: msgspec.Raw = msgspec.Raw()


class Skimmed(Lines):
    """A file of which every row will be read. Raises BadRow unless each line is a tidy row."""

    def __init__(self, path: Path, name: Path) -> None:
        super().__init__(path, name)
        #: The time and the line of the newest run of each version of each case.
        self._newest: dict[object, tuple[str, bytes]] = {}
        with path.open("rb", _BUFFER) as stream:
            lines = iter(functools.partial(stream.readline, codec.MAX_ROW_BYTES + 1), b"")
            try:
                self._skim(itertools.islice(lines, codec.MAX_ROWS))
            except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
                raise codec.BadRow(error) from None
            if stream.read(1):
                raise codec.BadRow("too many lines")

    def _skim(self, lines: Iterable[bytes]) -> None:
        decode, newest = msgspec.json.Decoder(_Head).decode, self._newest
        cell, start, end = None, 0, 0
        for line in lines:
            head = decode(line)
            if head.cell != cell:
                if cell is not None:
                    self.note(cell, start, end)
                cell, start = head.cell, end
            end += len(line)
            key: tuple[object, ...] = case_of(head.case), head.case_hash
            if head.route == COMMAND:
                # Rows of the earlier schemas have their origin in `command`.
                key += bytes(head.origin), head.schema < SCHEMA and bytes(head.command)
            if key not in newest or newest[key][0] < head.time:
                newest[key] = head.time, line
        if cell is not None:
            self.note(cell, start, end)

    def case_times(self) -> CaseTimes:
        try:
            return case_times(codec.decode_line(line) for _, line in self._newest.values())
        except codec.BadRow:
            # Reading every row finds the line.
            return super().case_times()


class Shelf(Lines):
    """A new file, which gives back the rows that were added, in their order."""

    def __init__(self, path: Path, name: Path | None = None) -> None:
        super().__init__(path, name or path)
        #: The names of the axes of all that came through `add`.
        self.axes: set[str] = set()
        self.count = 0

    def add(self, rows: Iterable[Row]) -> None:
        """They were masked when they were made or read."""
        self.add_lines(map(self._line_of, rows))
        self._is_masked = True

    def _line_of(self, row: Row) -> tuple[str, bytes]:
        self.axes.update(row.axes)
        return row.cell, codec.encode_briefly(row.exported()) + b"\n"

    def add_lines(self, lines: Iterable[tuple[str, bytes]]) -> None:
        """Each with its cell. A shelf takes either these or rows."""
        with open(self.path, "ab", _BUFFER // 8) as stream:
            for cell, own in itertools.groupby(lines, key=operator.itemgetter(0)):
                start = stream.tell()
                for _, line in own:
                    stream.write(line)
                    self.count += 1
                self.note(cell, start, stream.tell())

    def _place_of(self, start: int, cell: str) -> str:
        return f"{self._name}: in the cell {cell}"
