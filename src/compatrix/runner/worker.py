"""What a worker of a cluster does: say what it is, and run one cell with the one runner."""

import json
import os
import pickle
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from compatrix import __version__
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.matrix import Matrix
from compatrix.model.row import Row
from compatrix.results.store import Reads, Store
from compatrix.runner import luggage
from compatrix.runner.locks import CellLocks
from compatrix.runner.options import DEFAULT_OUT, RunOptions
from compatrix.runner.probing import probe_digest
from compatrix.runner.run import Listener, Runner
from compatrix.sources.lock import Lock
from compatrix.sources.protocol import Refused
from compatrix.system import cache, machine

#: By the needs that extend it; the cell's own is under None. A refusal is its four texts.
Solved = Mapping[tuple[str, ...] | None, Lock | tuple[str, str, str, str]]


@dataclass(frozen=True)
class Order:
    """One cell's work, with all that the client knows of it."""

    run: str
    #: The hash of the packed files.
    luggage: str
    matrix: Matrix
    options: RunOptions
    cell: Cell
    checks: Sequence[Check]
    solved: Solved
    #: Each with the other files that it read. The worker judges whether they still count.
    stored: Sequence[tuple[Row, Reads]]


@dataclass(frozen=True)
class Ended:
    """The rows of one check."""

    rows: Sequence[Row]
    new: bool
    reads: Reads


def version() -> str:
    return f"{__version__} (probe {probe_digest()[:6]})"


def introduce() -> tuple[str, str, bool]:
    return version(), machine.subdir(), bool(machine.gpu())


def work(pickled: bytes, files: bytes | None) -> bytes:
    """Bytes in and out, which Dask does not search for work of its own."""
    order: Order = pickle.loads(pickled)
    folder, out = cache.folder("cluster") / order.luggage, _out(order.run)
    with cache.locked(f"cluster-{order.luggage}"), cache.in_use(), cache.scratch() as scratch:
        if files is not None and not folder.exists():
            luggage.unpack(files, scratch / "files")
            luggage.moved(order.matrix.root, scratch / "files").mkdir(parents=True, exist_ok=True)
            (scratch / "files").rename(folder)
    checks = [replace(c, case=luggage.moved_case(c.case, folder)) for c in order.checks]
    heard = _Heard()
    # The store lasts for the whole run, so that a worker's later cells reuse its passes.
    with Store(out) as store:
        store.restore(order.stored)
        _Guest(order, folder, out, heard).run([order.cell], checks)
        read = {row.key: reads for row, reads in store.of_cell(order.cell.id)}
    ours, theirs = (
        " " + shlex.join(["--out", str(path)]) if path != DEFAULT_OUT else ""
        for path in (out, order.options.out)
    )

    def at_home(row: Row) -> Row:
        return replace(
            row,
            cause=row.cause and row.cause.replace(str(folder), ""),
            log=row.log.replace(str(folder), ""),
            command=row.command.replace(ours, theirs),
        )

    return pickle.dumps(
        [Ended(list(map(at_home, rows)), new, read.get(rows[0].key)) for rows, new in heard.checks]
    )


def forget(run: str) -> None:
    shutil.rmtree(_out(run), ignore_errors=True)


def _out(run: str) -> Path:
    return cache.folder("cluster") / f"{run}-{os.getpid()}"


class _Heard(Listener):
    def __init__(self) -> None:
        self.checks: list[tuple[Sequence[Row], bool]] = []

    def ended(self, rows: Sequence[Row], new: bool) -> None:
        self.checks.append((rows, new))


class _Guest(Runner):
    """Installs the client's locks, so that a cell is the same wherever it lands."""

    def __init__(self, order: Order, folder: Path, out: Path, listener: Listener) -> None:
        matrix = luggage.moved_matrix(order.matrix, folder)
        super().__init__(matrix, replace(order.options, out=out, refresh=False), listener)
        self._cell = order.cell
        self._solved = {
            needs: _moved(lock, order.matrix, folder) if isinstance(lock, Lock) else lock
            for needs, lock in order.solved.items()
        }

    def locks(self, cell: Cell) -> CellLocks:
        if cell != self._cell or not self._solved:
            return super().locks(cell)
        source = self.source(cell.axes["source"])
        locks = _Given(cell, self.matrix, source, self.options.out, refresh=True)
        locks.solved = self._solved
        return locks


class _Given(CellLocks):
    """What the client could not solve, the worker tries itself."""

    solved: Solved

    def base(self) -> Lock:
        return self._given(None)

    def extended(self, needs: Sequence[str]) -> Lock:
        return self._given(tuple(needs)) if tuple(needs) in self.solved else super().extended(needs)

    def _given(self, needs: tuple[str, ...] | None) -> Lock:
        lock = self.solved[needs]
        if not isinstance(lock, Lock):
            raise Refused(*lock)
        return lock


def _moved(lock: Lock, matrix: Matrix, folder: Path) -> Lock:
    text = json.dumps(lock.as_dict())
    for place in luggage.places_of(matrix):
        text = text.replace(f'"{place.as_uri()}', f'"{luggage.moved(place, folder).as_uri()}')
    return Lock.from_dict(json.loads(text))
