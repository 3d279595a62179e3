"""The one runner. Every command that tests something chooses cells for it."""

import contextlib
import functools
import itertools
import random
import threading
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from compatrix.config.checks import checks_of
from compatrix.errors import MachineError
from compatrix.model.cell import Cell
from compatrix.model.check import Check, with_references
from compatrix.model.expand import expand
from compatrix.model.matrix import Matrix
from compatrix.model.row import Row
from compatrix.results.store import Store
from compatrix.runner import disk, variables
from compatrix.runner.attempts import Attempts
from compatrix.runner.cell_run import CellRun, Services
from compatrix.runner.confirming import Memory
from compatrix.runner.environments import Environments
from compatrix.runner.locks import CellLocks
from compatrix.runner.options import RunOptions
from compatrix.runner.probing import probe_digest
from compatrix.runner.recording import CellRecord, Context
from compatrix.runner.result import Result
from compatrix.runner.reuse import Passes
from compatrix.runner.schedule import run_tasks
from compatrix.runner.sharding import by_torch
from compatrix.runner.versions import Versions
from compatrix.sources.existing.source import NAME as EXISTING
from compatrix.sources.existing.source import Existing, as_it_is
from compatrix.sources.protocol import Refused, Source
from compatrix.sources.registry import open_source
from compatrix.system import cache, machine
from compatrix.system.hashing import digest


class Listener:
    """Hears of a run's progress, from several threads. This one ignores it."""

    def planned(self, checks: int) -> None:
        """This many more checks will end."""

    def working(self, titles: Sequence[str]) -> None:
        """These tasks are under way."""

    def ended(self, rows: Sequence[Row], new: bool) -> None:
        """A check has its rows, from this run or from the store."""


class Runner:
    def __init__(
        self, matrix: Matrix, options: RunOptions | None = None, listener: Listener | None = None
    ) -> None:
        self.options = options or RunOptions()
        self.matrix = replace(matrix, own_downloads=bool(self.options.disk))
        self._listener = listener or Listener()
        self._sources: dict[str, Source] = {}
        self._mutex = threading.Lock()
        self._environments = Environments()
        self.versions = Versions(
            matrix, self.source, self.options.out, refresh=self.options.refresh
        )
        self._locks = weakref.WeakValueDictionary[Cell, CellLocks]()
        # Held on to, so that each cell is solved anew only once.
        self._refreshed: dict[Cell, CellLocks] = {}
        self._existing: Existing | None = None
        if self.options.python:
            self._adopt(self.options.python)

    def _adopt(self, python: Path) -> None:
        # A source build can change with no sign in its metadata, so no stored row is trusted.
        self.options = replace(self.options, fresh=True, disk=None)
        self.matrix = as_it_is(self.matrix)
        self._existing = Existing(python, self.matrix, variables.decisive(self.matrix.env))
        self._sources[EXISTING] = self._existing
        self._environments.adopt(self._existing.lock, self._existing.env)

    def source(self, name: str) -> Source:
        with self._mutex:
            if name not in self._sources:
                self._sources[name] = open_source(name, self.matrix, refresh=self.options.refresh)
            return self._sources[name]

    def cells(self, *, keep: bool = True) -> list[Cell]:
        """The matrix's cells. `keep` stores what its ranges expand to."""
        if self._existing:
            return [self._existing.cell]
        return expand(self.matrix, functools.partial(self.versions.of_range, keep=keep))

    def locks(self, cell: Cell) -> CellLocks:
        """Threads that work on one cell at the same time get the same object."""
        source, options = self.source(cell.axes["source"]), self.options
        with self._mutex:
            if (locks := self._locks.get(cell)) is None:
                locks = CellLocks(cell, self.matrix, source, options.out, refresh=options.refresh)
                self._locks[cell] = locks
                if options.refresh:
                    self._refreshed[cell] = locks
            return locks

    def require_released(self, cells: Sequence[Cell]) -> None:
        """Raise InputError for a version that was never released."""
        if self._existing:
            return
        unseen, seen = [], set[tuple[str, str]]()
        for cell in cells:
            if not seen.issuperset(cell.pins.items()):
                seen.update(cell.pins.items())
                unseen += [] if self.locks(cell).stored else [cell]
        self.versions.require_released(unseen)

    def run(self, cells: Sequence[Cell], checks: Sequence[Check] | None = None) -> list[Row]:
        """Do what is missing or out of date, and return every row of these cells and checks."""
        checks = checks_of(self.matrix) if checks is None else checks
        rows: list[Row] = []
        self._listener.planned(len(cells) * (len(checks) + 1))
        groups = by_torch(cells)
        # Under a disk budget each torch has the machine to itself, and may then be evicted.
        for wave in [[group] for group in groups] if self.options.disk else [groups]:
            self._make_room(wave[0] if wave else [])
            with self._services(rows) as services:
                every = itertools.chain.from_iterable(wave)
                tasks = (CellRun(services, cell, checks).first_task() for cell in every)
                ahead = [CellRun(services, group[0], checks) for group in wave[1:]]
                prefetch = functools.partial(_prefetch, ahead)
                run_tasks(tasks, self._jobs, self._listener.working, prefetch)
        self._make_room([])
        order = {cell.id: position for position, cell in enumerate(cells)}
        return sorted(rows, key=lambda row: (order[row.cell], row.key))

    def leave_out(self, cells: Sequence[Cell]) -> list[Row]:
        """Record cells as not run, because a sample does not hold them."""
        with self._services([]) as services:
            return [row for c in cells for row in CellRecord(services.context, c).unsampled()]

    def give_up(self, cell: Cell, checks: Sequence[Check], cause: str) -> list[Row]:
        """Record a fault of the machine for every check of a cell."""
        rows: list[Row] = []
        with self._services(rows) as services:
            record = CellRecord(services.context, cell)
            for check in (None, *checks):
                record.save(check, None, Result("error", cause=cause))
        return rows

    def audit(self, rows: Sequence[Row], count: int) -> list[tuple[Row, Row]]:
        """Run some reused checks the plain way. Returns each with the row that it really gets."""
        reused = [row for row in rows if row.reused_from]
        chosen = random.sample(reused, min(count, len(reused)))
        options = replace(self.options, fresh=True, reuse=False, refresh=False)
        plain = Runner(self.matrix, options, self._listener)
        checks = checks_of(self.matrix)
        pairs = []
        for row in chosen:
            only = with_references([row.check], checks)
            again = {one.key: one for one in plain.run([Cell.of(row.axes)], only)}
            pairs.append((row, again[row.key]))
        return pairs

    @property
    def _jobs(self) -> int:
        return min(self.options.jobs or machine.cores(), machine.cores())

    @contextlib.contextmanager
    def _services(self, rows: list[Row]) -> Iterator[Services]:
        options, chosen = self.options, variables.decisive(self.matrix.env)

        def report(ended: Sequence[Row], new: bool) -> None:
            if ended:
                rows.extend(ended)
                self._listener.ended(ended, new)

        with cache.in_use(), Store(options.out) as store:
            probe = digest(probe_digest(), chosen, options.memory)
            context = Context(self.matrix, options, store, machine.describe(), probe, report)
            passes = Passes(store, fresh=options.fresh)
            attempts = Attempts(self._environments, passes, chosen, digest(context.machine, probe))
            memory = Memory(options.memory or int(machine.memory() * 0.8), self._jobs)
            try:
                yield Services(
                    context,
                    attempts,
                    memory,
                    chosen,
                    lambda cell: self.source(cell.axes["source"]),
                    self.locks,
                )
            finally:
                attempts.prober.servers.close()

    def _make_room(self, coming: Sequence[Cell]) -> None:
        if self.options.disk:
            disk.trim(self.options.disk, coming)
            self._environments.forget()


def _prefetch(runs: Sequence[CellRun]) -> None:
    """Download later torches while checks run. The cell itself will meet and record any fault."""
    for run in runs:
        with contextlib.suppress(Refused, MachineError, OSError):
            run.prefetch()
