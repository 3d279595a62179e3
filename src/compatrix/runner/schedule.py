"""Runs the jobs of many cells on a few threads, each job after those that it waits for."""

import functools
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from compatrix.model.cell import Cell
from compatrix.model.keys import CheckKey
from compatrix.runner.plan import Job
from compatrix.system.threads import stopping

_LOOK_AHEAD = 64
#: Beyond this many jobs, a batch is worth a second thread and its fork server.
_MAX_BATCH = 64
#: Most steps read these packages, so cells that differ in them cannot reuse each other's passes.
_USUALLY_USED = ("sympy", "numpy")


@dataclass(eq=False)
class Batch:
    """Jobs of one cell and route, which run one after another and can share a fork server."""

    jobs: list[Job]
    run: Callable[[Sequence[Job]], None]
    #: The batches that wait for this one.
    followers: list["Batch"] = field(default_factory=list)

    @property
    def cell(self) -> Cell:
        return self.jobs[0].cell

    @property
    def route(self) -> str:
        return self.jobs[0].key.route

    @property
    def title(self) -> str:
        return f"{self.route} in {self.cell.id}"

    @functools.cached_property
    def is_command(self) -> bool:
        check = self.jobs[0].check
        return bool(check and check.case.argv)

    @functools.cached_property
    def reuse_groups(self) -> frozenset[tuple[str | None, ...]]:
        """From coarse to fine. Batches in one group would probably repeat each other's work."""
        job = self.jobs[0]
        axes = job.cell.axes
        coarse = (self.route, axes["source"], axes["python"], axes.get("torch"))
        fine = (*coarse, *(axes.get(name) for name in _USUALLY_USED))
        return frozenset([coarse, fine, (*fine, axes.get("onnx"))])


def batches(jobs: Sequence[Job], run: Callable[[Sequence[Job]], None]) -> Batch:
    """A cell's plan as a tree: its environment, then each reference route, then the others."""
    environment = Batch([jobs[0]], run)
    batch_of: dict[CheckKey, Batch] = {}
    open_batches: dict[tuple[Batch, str], Batch] = {}
    for job in sorted(jobs[1:], key=lambda job: job.after is not None):
        parent = batch_of[job.after] if job.after else environment
        batch = open_batches.get((parent, job.key.route))
        if batch is None or len(batch.jobs) == _MAX_BATCH:
            batch = open_batches[parent, job.key.route] = Batch([], run)
            parent.followers.append(batch)
        batch.jobs.append(job)
        batch_of[job.key] = batch
    return environment


class Scheduler:
    """Hands batches to threads. It takes cells one by one, as there may be very many."""

    def __init__(self, cells: Iterable[Batch], show: Callable[[Sequence[str]], None]) -> None:
        self._upcoming = iter(cells)
        self._show = show
        self._ready: list[Batch] = []
        self._running: list[Batch] = []
        self._changed = threading.Condition()

    def work(self) -> None:
        """What each thread does, until no batch is left."""
        batch = self._take()
        while batch:
            batch.run(batch.jobs)
            with self._changed:
                self._running.remove(batch)
                # First in line, so that a cell is finished before many more are begun.
                self._ready = batch.followers + self._ready
                self._changed.notify_all()
                batch = self._take(batch.cell)

    def _take(self, last_cell: Cell | None = None) -> Batch | None:
        with self._changed:
            while not stopping.is_set():
                self._look_ahead()
                if self._ready:
                    batch = self._least_alike(last_cell)
                    self._ready.remove(batch)
                    self._running.append(batch)
                    self._show([one.title for one in self._running])
                    return batch
                if not self._running:
                    break
                self._changed.wait(0.2)
        return None

    def _look_ahead(self) -> None:
        while len(self._ready) < _LOOK_AHEAD:
            batch = next(self._upcoming, None)
            if batch is None:
                return
            self._ready.append(batch)

    def _least_alike(self, last_cell: Cell | None) -> Batch:
        """A thread keeps to its cell where it can, as it has a process with that cell's torch.

        There it starts with a route that is not running, so that their peaks of memory do not meet.
        """
        running = {batch.route for batch in self._running}

        def preference(batch: Batch) -> tuple[bool, bool]:
            is_own = batch.cell is last_cell
            return not is_own, is_own and batch.route in running

        overlaps = {}
        for batch in sorted(self._ready, key=preference):
            overlaps[batch] = self._overlap(batch)
            if not any(overlaps[batch]):
                break
        return min(overlaps, key=overlaps.__getitem__)

    def _overlap(self, batch: Batch) -> tuple[int, int, bool]:
        """How likely it is to repeat work that it could reuse if it waited."""
        overlap = (0, 0, False)
        for other in self._running:
            alike = 0
            # A command may use any package, so it goes beside the cell that is least like its own.
            if batch.is_command and other.is_command:
                alike = len(batch.cell.axes.items() & other.cell.axes.items())
            groups = len(batch.reuse_groups & other.reuse_groups)
            overlap = max(overlap, (groups, alike, batch.cell is other.cell))
        return overlap
