"""The rows of files and stores, one cell at a time, so that a million need little memory."""

import contextlib
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Protocol

from compatrix.model.keys import case_of
from compatrix.model.row import Row
from compatrix.results import jsonl
from compatrix.results.merge import merge_cell
from compatrix.results.staleness import Staleness, case_times
from compatrix.results.store import CaseTimes, Store


class RowSet(Protocol):
    """A `Store` is one. The others may hold several runs of one check."""

    def cell_ids(self) -> list[str]: ...

    def rows_in(self, cell: str, *, logs: bool = True) -> list[Row]: ...

    def first_in(self, cell: str) -> Row | None: ...

    def case_times(self) -> CaseTimes: ...


class InMemory:
    def __init__(self, rows: Sequence[Row]) -> None:
        self._rows = rows
        self._cells: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            self._cells[row.cell].append(row)

    def cell_ids(self) -> list[str]:
        return list(self._cells)

    def rows_in(self, cell: str, *, logs: bool = True) -> list[Row]:
        return self._cells.get(cell, [])

    def first_in(self, cell: str) -> Row | None:
        return next(iter(self.rows_in(cell)), None)

    def case_times(self) -> CaseTimes:
        return case_times(self._rows)


class Spool:
    """JSONL files, whose lines come in any order, copied to a temporary file and indexed."""

    def __init__(self, copy: IO[bytes]) -> None:
        self._copy = copy
        self._paths: list[Path] = []
        # Four numbers for each of a cell's lines: its file, its number there, its offset in the
        # copy, and whether it repeats the packages of the line before, which the copy leaves out.
        self._lines: dict[str, array[int]] = defaultdict(lambda: array("Q"))
        self._times: CaseTimes = {}

    def add(self, path: Path) -> None:
        file = len(self._paths)
        self._paths.append(path)
        offset = self._copy.tell()
        cell, text = "", b""
        for number, line, head in jsonl.scan(path):
            # The packages are most of a line, and mostly those of the line before.
            repeats = bool(text) and head.cell == cell and bytes(head.packages) == text
            if repeats:
                before, name, rest = line.partition(b'"packages": ')
                if rest.startswith(text):
                    line = b"".join((before, name, b"{}", rest[len(text) :]))
            else:
                cell, text = head.cell, bytes(head.packages)
            self._lines[head.cell].extend((file, number, offset, repeats))
            offset += self._copy.write(line if line.endswith(b"\n") else line + b"\n")
            if head.case_hash:
                key = (case_of(head.case), head.case_hash)
                if head.time >= self._times.get(key, ""):
                    self._times[key] = head.time

    def cell_ids(self) -> list[str]:
        return list(self._lines)

    def rows_in(self, cell: str, *, logs: bool = True) -> list[Row]:
        return list(self._read(cell, logs))

    def first_in(self, cell: str) -> Row | None:
        return next(self._read(cell, logs=False), None)

    def _read(self, cell: str, logs: bool) -> Iterator[Row]:
        row = None
        packages: Mapping[str, str] = {}
        numbers = iter(self._lines.get(cell, ()))
        for file, number, offset, repeats in zip(numbers, numbers, numbers, numbers, strict=True):
            self._copy.seek(offset)
            row = jsonl.parse(self._copy.readline(), self._paths[file], number, row)
            if repeats:
                row.packages = packages
            packages = row.packages
            if not logs:
                row.log = ""
            yield row

    def case_times(self) -> CaseTimes:
        return self._times


class Union:
    """Several sets as one, which gives the row that counts for each check."""

    def __init__(self, parts: Iterable[RowSet]) -> None:
        self._parts = list(parts)

    def cell_ids(self) -> list[str]:
        return sorted({cell for part in self._parts for cell in part.cell_ids()})

    def rows_in(self, cell: str, *, logs: bool = True) -> list[Row]:
        rows = []
        for part in self._parts:
            rows += part.rows_in(cell, logs=logs)
        if len(self._parts) == 1 and isinstance(self._parts[0], Store):
            return rows
        return list(merge_cell(rows).values())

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
                spool = Spool(stack.enter_context(tempfile.TemporaryFile(buffering=2**16)))
                parts.append(spool)
            spool.add(path)
        yield Union(parts)


def staleness_of(rows: RowSet, file: Path | None = None) -> Staleness:
    return Staleness(rows.case_times(), set(rows.cell_ids()), file=file)
