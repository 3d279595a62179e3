"""Handing cells to the workers of a cluster, and again when a worker is lost."""

import contextlib
import hashlib
import pickle
import secrets
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from compatrix.errors import InputError, MachineError
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.row import Row
from compatrix.results.store import Store
from compatrix.runner import luggage, worker
from compatrix.runner.run import Listener, Runner
from compatrix.runner.sharding import by_torch, torch_of
from compatrix.sources import emulation
from compatrix.sources.lock import Lock
from compatrix.sources.protocol import Refused
from compatrix.system import processes
from compatrix.system.hashing import digest

#: A cell that has outlived this many workers may be what kills them.
_MOST_LOSSES = 3
_TICK = 0.1


@dataclass
class _Member:
    """A worker. It has one cell at a time, as a runner uses all of a machine."""

    address: str
    platform: str
    gpu: bool
    threads: int
    has_luggage: bool = False
    torch: object = None
    cell: Cell | None = None
    future: Any = None


class Dispatch:
    """Dask would put a cell on any free worker, and so download every torch to every one."""

    def __init__(
        self,
        runner: Runner,
        checks: Sequence[Check],
        client: Any,
        store: Store,
        listener: Listener,
        note: Callable[[str], None],
    ) -> None:
        self._runner, self._checks, self._client = runner, checks, client
        self._store, self._listener, self._note = store, listener, note
        self._run = secrets.token_hex(8)
        self._files = luggage.pack(runner.matrix, {c.case.name: c.case for c in checks}.values())
        self._name = digest(hashlib.sha256(self._files).hexdigest(), runner.matrix.root)
        self._members: dict[str, _Member] = {}
        #: Every worker that has been of use, even if it has gone since.
        self._seen: list[_Member] = []
        self._unfit: dict[str, str] = {}
        self._waiting: list[Cell] = []
        self._left: list[Cell] = []
        self._lost: dict[Cell, str] = {}
        self._losses = Counter[Cell]()
        self._uses_gpu = any(check.options.get("device") == "cuda" for check in checks)
        self.rows: list[Row] = []

    def run(self, cells: Sequence[Cell], patience: float) -> tuple[list[Cell], dict[Cell, str]]:
        """Returns the cells that were for no worker, and those whose workers were lost."""
        self._waiting = [cell for group in by_torch(cells) for cell in group]
        active = time.monotonic()
        while self._waiting or self._busy():
            self._collect()
            try:
                self._roll_call()
            except OSError as error:
                raise MachineError(f"the scheduler was lost: {error}") from None
            for member in self._members.values():
                while not member.cell and (cell := self._next(member)):
                    self._hand_over(member, cell)
            self._listener.working([f"{m.cell.id} on {m.address}" for m in self._busy() if m.cell])
            if self._busy():
                active = time.monotonic()
            elif self._seen and not any(self._anyone_took(cell) for cell in self._waiting):
                break
            elif time.monotonic() - active > patience:
                # A worker that is starting, or being restarted, has had its time.
                break
            processes.pause(_TICK)
        if cells and not self._seen:
            why = "".join(f"; {address} {reason}" for address, reason in self._unfit.items())
            raise MachineError(f"the cluster has no worker that can run cells{why}")
        for cell in self._waiting:
            if self._anyone_took(cell):
                self._lost[cell] = "every worker that could run this cell was lost"
            else:
                self._left.append(cell)
        return self._left, self._lost

    def close(self) -> None:
        idle = [member.address for member in self._members.values() if not member.cell]
        with contextlib.suppress(Exception):
            if idle:
                self._client.run(worker.forget, self._run, workers=idle)

    def _busy(self) -> list[_Member]:
        return [member for member in self._members.values() if member.cell]

    def _roll_call(self) -> None:
        if self._client.status != "running":
            raise OSError("its connection was closed")
        present = self._client.nthreads()
        for address in self._members.keys() - present.keys():
            self._retry(self._members.pop(address), "its worker was lost")
        for address in sorted(present.keys() - self._members.keys() - self._unfit.keys()):
            try:
                answers = self._client.run(worker.introduce, workers=[address])
                version, platform, gpu = answers[address]
            except Exception as error:
                self._unfit[address] = f"cannot start compatrix ({error!r})"
            else:
                if version == worker.version():
                    self._members[address] = _Member(address, platform, gpu, present[address])
                    self._seen.append(self._members[address])
                    continue
                self._unfit[address] = f"has compatrix {version}, and this is {worker.version()}"
            self._note(f"the worker {address} {self._unfit[address]}")

    def _anyone_took(self, cell: Cell) -> bool:
        return any(self._suits(member, cell) for member in self._seen)

    def _suits(self, member: _Member, cell: Cell) -> bool:
        platform = cell.axes["platform"]
        natives = [other for other in self._seen if other.platform == platform]
        if member.platform != platform:
            emulable = (member.platform, platform) == (emulation.HOST, emulation.GUEST)
            return self._runner.options.emulate and emulable and not natives
        return member.gpu or not (self._wants_gpu(cell) and any(other.gpu for other in natives))

    def _wants_gpu(self, cell: Cell) -> bool:
        return self._uses_gpu and cell.axes["cuda"] != "cpu"

    def _next(self, member: _Member) -> Cell | None:
        """Best is the torch that it has; then one that no other worker has."""
        taken = {other.torch for other in self._members.values()}

        def rank(cell: Cell) -> tuple[bool, ...]:
            torch = torch_of(cell)
            return member.gpu and not self._wants_gpu(cell), torch != member.torch, torch in taken

        return min((c for c in self._waiting if self._suits(member, c)), key=rank, default=None)

    def _hand_over(self, member: _Member, cell: Cell) -> None:
        self._waiting.remove(cell)
        solved = self._solve(cell)
        if solved and not isinstance(solved[None], Lock):
            self._left.append(cell)
            return
        runner, stored = self._runner, self._store.of_cell(cell.id)
        options = replace(runner.options, jobs=runner.options.jobs or member.threads)
        order = worker.Order(
            self._run, self._name, runner.matrix, options, cell, self._checks, solved, stored
        )
        member.future = self._client.submit(
            worker.work,
            pickle.dumps(order),
            None if member.has_luggage else self._files,
            key=f"compatrix-{secrets.token_hex(8)}",
            workers=[member.address],
        )
        member.cell, member.torch = cell, torch_of(cell)

    def _solve(self, cell: Cell) -> worker.Solved:
        locks = self._runner.locks(cell)
        solved: dict[tuple[str, ...] | None, Lock | tuple[str, str, str, str]] = {}
        for needs in dict.fromkeys([None, *(check.needs(cell.pins) for check in self._checks)]):
            try:
                solved[needs] = locks.base() if needs is None else locks.extended(needs)
            except Refused as refused:
                if refused.outcome != "not-run":
                    solved[needs] = (refused.outcome, refused.cause, refused.log, refused.stage)
            except MachineError:
                # The worker tries too, and records the fault if it meets it.
                pass
            if not isinstance(solved.get(None), Lock):
                break
        return solved

    def _collect(self) -> None:
        for member in self._busy():
            if member.future.status == "pending":
                continue
            try:
                # Bounded, as a result dies with its worker.
                ended: list[worker.Ended] = pickle.loads(member.future.result(timeout=10))
            except InputError:
                raise
            except Exception as error:
                self._retry(member, f"its worker failed with {error!r}")
                continue
            member.cell, member.future, member.has_luggage = None, None, True
            for check in ended:
                if check.new:
                    self._store.add(check.rows, check.reads)
                for row in () if check.new else check.rows:
                    self._store.set_known(row)
                self.rows += check.rows
                self._listener.ended(check.rows, check.new)

    def _retry(self, member: _Member, cause: str) -> None:
        if not (cell := member.cell):
            return
        member.future.release()
        member.cell = member.future = None
        self._losses[cell] += 1
        if self._losses[cell] < _MOST_LOSSES:
            self._note(f"{cell.id} runs again: {cause} ({member.address})")
            self._waiting.insert(0, cell)
        else:
            self._lost[cell] = f"given up after {_MOST_LOSSES} tries: {cause}"
