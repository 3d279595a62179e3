"""The rows of files and stores, one cell at a time, so that a million need little memory."""

import contextlib
import tempfile
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Protocol

from compatrix.model.keys import case_of
from compatrix.model.row import Row
from compatrix.results import jsonl
from compatrix.results.merge import merge_cell
from compatrix.results.staleness import Staleness
from compatrix.results.store import CaseTimes, Store


class RowSet(Protocol):
    """A `Store` is one. The others may hold several runs of one check."""

    def cell_ids(self) -> list[str]: ...

    def rows_in(self, cell: str, *, logs: bool = True) -> list[Row]: ...

    def first_in(self, cell: str) -> Row | None: ...

    def case_times(self) -> CaseTimes: ...


class Spool:
    """JSONL files, whose lines come in any order, copied to a temporary file and indexed."""

    def __init__(self, copy: IO[bytes]) -> None:
        self._copy = copy
        self._paths: list[Path] = []
        # A block is lines that follow one another and have one cell and the same packages. Each
        # has four numbers: its file, its first line there, its offset in the copy, and its length.
        self._blocks: dict[str, array[int]] = defaultdict(lambda: array("Q"))
        self._times: CaseTimes = {}

    def add(self, path: Path) -> None:
        file = len(self._paths)
        self._paths.append(path)
        cell, packages, next_number = "", b"", 0
        blocks = array("Q")
        for number, line, head in jsonl.scan(path):
            its_packages = bytes(head.packages)
            if packages and (head.cell, its_packages, number) == (cell, packages, next_number):
                blocks[-1] += 1
                # The packages are most of a line, so the copy has them once for each block.
                before, name, rest = line.partition(b'"packages": ')
                if rest.startswith(packages):
                    line = b"".join((before, name, b"{}", rest[len(packages) :]))
            else:
                cell, packages = head.cell, its_packages
                blocks = self._blocks[cell]
                blocks.extend((file, number, self._copy.tell(), 1))
            next_number = number + 1
            self._copy.write(line if line.endswith(b"\n") else line + b"\n")
            if head.case_hash:
                key = (case_of(head.case), head.case_hash)
                if head.time >= self._times.get(key, ""):
                    self._times[key] = head.time

    def cell_ids(self) -> list[str]:
        return list(self._blocks)

    def rows_in(self, cell: str, *, logs: bool = True) -> list[Row]:
        return list(self._read(cell, logs))

    def first_in(self, cell: str) -> Row | None:
        return next(self._read(cell, logs=False), None)

    def _read(self, cell: str, logs: bool) -> Iterator[Row]:
        row = None
        numbers = iter(self._blocks.get(cell, ()))
        for file, first, offset, length in zip(numbers, numbers, numbers, numbers, strict=True):
            path = self._paths[file]
            self._copy.seek(offset)
            for number in range(first, first + length):
                row = jsonl.parse(self._copy.readline(), path, number, row)
                if number == first:
                    packages = row.packages
                row.packages = packages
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

    def every_run_in(self, cell: str, *, logs: bool = True) -> list[Row]:
        """All that the sets hold of a cell, before it is merged."""
        rows = []
        for part in self._parts:
            rows += part.rows_in(cell, logs=logs)
        return rows

    def rows_in(self, cell: str, *, logs: bool = True) -> list[Row]:
        rows = self.every_run_in(cell, logs=logs)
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
