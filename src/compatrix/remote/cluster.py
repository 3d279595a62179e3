"""Cells on the workers of a Dask cluster. Solving, and the store, stay on this machine.

Each cell is one task, which names the resources that it needs. Dask places it, and runs it again
if its worker is lost.
"""

import contextlib
import hashlib
import itertools
import logging
import pickle
import secrets
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from compatrix.envs.locks import LockFile
from compatrix.errors import InputError, MachineError
from compatrix.model.cell import Cell, by_torch
from compatrix.model.check import Check
from compatrix.model.outcome import Outcome
from compatrix.model.result import WHOLE, Result
from compatrix.model.row import Row, in_order
from compatrix.remote import payload, worker
from compatrix.remote.workers import Workers
from compatrix.results.masking import masked
from compatrix.runner.context import RunContext
from compatrix.runner.plan import plan
from compatrix.runner.preparing import prepare
from compatrix.runner.record import CellRecord, Inputs
from compatrix.runner.run import Runner
from compatrix.sources.protocol import Refused
from compatrix.system import processes
from compatrix.system.hashing import digest
from compatrix.system.redact import without_credentials

_TICK = 0.1


def run_on_cluster(
    address: str, runner: Runner, cells: Sequence[Cell], checks: Sequence[Check]
) -> list[Row]:
    prepare((check.case for check in checks), runner.listener, weights=False)
    runner.listener.planned(len(cells) * (len(checks) + 1))
    with _connected(address) as (client, patience), runner.context() as context:
        tasks = _Tasks(client, Workers(client, runner, checks), context, checks)
        try:
            left = tasks.run(list(itertools.chain(*by_torch(cells))), patience)
        finally:
            tasks.close()
    # These have no worker, or do not solve. Their rows say what solving them showed.
    runner.listener.planned(-len(left) * (len(checks) + 1))
    options = replace(runner.options, solve_only=True)
    here = Runner(runner.matrix, options, runner.listener, runner.resolver)
    return in_order([*context.rows, *here.run(left, checks)], cells)


@dataclass(frozen=True)
class _Task:
    cell: Cell
    wanted: worker.Offer
    future: Any


class _Tasks:
    """Submits cells, and stores their rows as they arrive."""

    def __init__(
        self, client: Any, workers: Workers, context: RunContext, checks: Sequence[Check]
    ) -> None:
        self._client = client
        self._workers = workers
        self._context = context
        self._checks = checks
        self._run = f"compatrix-{secrets.token_hex(8)}"
        self._pending: list[_Task] = []
        #: The worker on which each cell was last started.
        self._started: dict[str, str] = {}
        cases = {check.case.name: check.case for check in checks}
        files = payload.pack(context.matrix, cases.values())
        self._payload_hash = digest(hashlib.sha256(files).hexdigest(), context.matrix.root)
        # A task, so that Dask can make it again when the worker that held it is lost.
        self._files = client.submit(bytes, files, key=f"{self._run}-files")
        client.subscribe_topic(self._run, self._on_start)

    def run(self, cells: list[Cell], patience: float) -> list[Cell]:
        """Returns the cells that were for no worker, or that do not solve."""
        waiting, unsolved = cells, []
        last_hope = time.monotonic()
        while waiting or self._pending:
            self._workers.refresh()
            unplaced = []
            for cell in waiting:
                wanted = self._workers.wanted_by(cell)
                if wanted is None:
                    unplaced.append(cell)
                elif not self._submit(cell, wanted):
                    unsolved.append(cell)
            waiting = unplaced
            self._collect()
            if any(self._workers.can_run(task.wanted) for task in self._pending):
                last_hope = time.monotonic()
            elif self._workers.offers and not self._pending:
                break
            elif time.monotonic() - last_hope > patience:
                # A worker that is starting, or being restarted, has had its time.
                break
            processes.pause(_TICK)
        if cells and not self._workers.offers:
            why = "".join(f"; {who} {reason}" for who, reason in self._workers.unfit.items())
            raise MachineError(f"the cluster has no worker that can run cells{why}")
        for task in self._pending:
            self._give_up(task.cell, "every worker that could run this cell was lost")
        return [*waiting, *unsolved]

    def close(self) -> None:
        with contextlib.suppress(Exception):
            self._client.cancel([task.future for task in self._pending])
            busy = {self._started.get(task.cell.id) for task in self._pending}
            idle = (self._workers.present & self._workers.offers.keys()) - busy
            if idle:
                self._client.run(worker.forget, self._run, workers=list(idle))

    def _submit(self, cell: Cell, wanted: worker.Offer) -> bool:
        context = self._context
        locks = self._solve(cell)
        base = locks[cell.id].base
        if base and base.refused:
            return False
        request = worker.CellRequest(
            self._run,
            self._payload_hash,
            context.matrix,
            context.options,
            cell,
            self._checks,
            locks,
            context.store.of_cell(cell.id),
        )
        future = self._client.submit(
            worker.work,
            pickle.dumps(request),
            self._files,
            key=f"{self._run}-{digest(cell.id)}",
            resources=wanted.resources,
        )
        self._pending.append(_Task(cell, wanted, future))
        return True

    def _solve(self, cell: Cell) -> dict[str, LockFile]:
        """Every lock that the cell's plan uses, so that it is the same wherever it lands."""
        wanted: dict[tuple[Cell, tuple[str, ...]], None] = {}
        for job in plan(cell, self._checks, self._context.host):
            wanted[cell, job.needs] = None
            wanted |= dict.fromkeys((call.cell, call.needs) for call in job.elsewhere)
        files = {}
        for where, needs in wanted:
            locks = self._context.resolver.locks(where)
            # A refusal is in the file. After a fault, the worker tries for itself.
            with contextlib.suppress(Refused, MachineError):
                locks.extended(needs)
            files[where.id] = locks.file
        return files

    def _collect(self) -> None:
        for task in list(self._pending):
            if task.future.status not in ("finished", "error"):
                continue
            try:
                self._store(pickle.loads(task.future.result(timeout=10)))
            except TimeoutError:
                # The result was lost with its worker, and Dask is making it again.
                continue
            except InputError:
                raise
            except Exception as error:
                self._give_up(task.cell, f"its worker failed: {error}")
            self._pending.remove(task)
        started = []
        for task in self._pending:
            if task.cell.id in self._started:
                started.append(task.cell.id)
        self._context.listener.working([f"{cell} on {self._started[cell]}" for cell in started])

    def _store(self, ended: Sequence[worker.CheckRows]) -> None:
        partial = {check.key for check in self._checks if check.only_items}
        for arrived in ended:
            # A worker knows its own secrets, and not all of this machine's.
            check = replace(arrived, rows=[masked(row) for row in arrived.rows])
            if check.new and check.rows[0].check.whole in partial:
                self._context.store.add_items(check.rows, check.reads)
            elif check.new:
                self._context.store.add(check.rows, check.reads)
            else:
                for row in check.rows:
                    self._context.store.set_known(row)
            self._context.report(check.rows, new=check.new)

    def _give_up(self, cell: Cell, cause: str) -> None:
        record = CellRecord(self._context, cell)
        for job in plan(cell, self._checks, self._context.host):
            record.save(job, Inputs(), {WHOLE: Result(Outcome.ERROR, cause=cause)})

    def _on_start(self, event: tuple[float, tuple[str, str]]) -> None:
        _, (cell, address) = event
        if cell in self._started:
            lost = self._started[cell]
            self._context.listener.note(f"{cell} runs again: its worker was lost ({lost})")
        self._started[cell] = address


@contextlib.contextmanager
def _connected(address: str) -> Iterator[tuple[Any, float]]:
    """A client, and the seconds for which Dask waits for a peer."""
    try:
        import dask
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask: pip install 'compatrix[dask]'") from None
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    shown = without_credentials(address)
    try:
        client = distributed.Client(address, set_as_default=False)
    except ValueError as error:
        raise InputError(f"--scheduler {shown}: {error}") from None
    except OSError as error:
        raise MachineError(f"no Dask scheduler answers at {shown}: {error}") from None
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
        timeout = dask.config.get("distributed.comm.timeouts.connect")
        yield client, dask.utils.parse_timedelta(timeout)
