"""The work for one cell: its environment, then each reference route, then the other routes."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet

from compatrix.errors import MachineError
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.route import BASELINE
from compatrix.model.row import Row
from compatrix.runner.attempts import Attempts, Place, Way
from compatrix.runner.commands import run_command
from compatrix.runner.confirming import Memory, settle, settle_tests
from compatrix.runner.installation import check_environment
from compatrix.runner.locks import CellLocks
from compatrix.runner.probing import Step
from compatrix.runner.recording import CellRecord, Context
from compatrix.runner.result import Result
from compatrix.runner.schedule import Task
from compatrix.runner.verdicts import Verdict, standing_on
from compatrix.sources import emulation
from compatrix.sources.lock import Lock
from compatrix.sources.protocol import Refused, Source
from compatrix.system import machine

_USUALLY_USED = ("sympy", "numpy")


@dataclass(frozen=True)
class Services:
    """What the cells of a run share."""

    context: Context
    attempts: Attempts
    memory: Memory
    variables: Mapping[str, str]
    source: Callable[[Cell], Source]
    locks: Callable[[Cell], CellLocks]


def as_result(error: Exception, stage: str) -> Result:
    """The row for a refusal, or for a fault of the machine."""
    if isinstance(error, Refused):
        ran = error.stage == "install"
        return Result(error.outcome, error.stage, error.cause, error.log, executed=ran)
    return Result("error", stage, str(error), getattr(error, "log", ""))


class CellRun:
    def __init__(self, services: Services, cell: Cell, checks: Sequence[Check]) -> None:
        self._services, self._cell = services, cell
        self._baseline = Cell.of({**cell.axes, **services.context.matrix.baseline})
        self._checks = [c for c in checks if c.route.name != BASELINE or self._baseline != cell]
        self._options = services.context.options
        #: Why a case with a set of options cannot go on, by its name and options.
        self._broken: dict[tuple[str, str], Result] = {}

    @functools.cached_property
    def _record(self) -> CellRecord:
        return CellRecord(self._services.context, self._cell)

    @functools.cached_property
    def _locks(self) -> CellLocks:
        return self._services.locks(self._cell)

    def first_task(self) -> Task:
        return self._task("env", self._environment)

    def prefetch(self) -> None:
        """Download the cell's packages, if it has work to do."""
        lock = self._locks.base()
        if not self._cannot_run() and not self._record.current(None, lock):
            self._services.attempts.contents(self._place(lock))

    def _task(self, route: str, work: Callable[[], Sequence[Task]]) -> Task:
        axes = self._cell.axes
        coarse = (route, axes["source"], axes["python"], axes.get("torch"))
        fine = (coarse, *(axes.get(name) for name in _USUALLY_USED))
        return Task(f"{route} in {self._cell.id}", work, (coarse, fine, (fine, axes.get("onnx"))))

    def _place(self, lock: Lock) -> Place:
        return Place(self._cell, self._services.source(self._cell), lock)

    def _cannot_run(self, check: Check | None = None, cell: Cell | None = None) -> str | None:
        cell = cell or self._cell
        platform = cell.axes["platform"]
        emulated = self._options.emulate and emulation.applies(platform)
        if platform != machine.subdir() and not emulated:
            return f"this machine is {machine.subdir()}, not {platform}"
        if check and check.options.get("device") == "cuda":
            if emulated or not machine.gpu():
                return "this machine has no CUDA device"
            # A script would raise "not compiled with CUDA", and that would count as a failure.
            if cell.axes["source"] == "conda-forge" and cell.axes["cuda"] in ("default", "cpu"):
                return "this cell has conda-forge's CPU builds; give the cuda axis a version"
            if cell.axes["cuda"] == "cpu" and check.case.needs_torch:
                return "this build of torch is for the CPU only"
        if emulated and (obstacle := emulation.obstacle(cell, check)):
            return obstacle
        return "solved, and not yet run" if self._options.solve_only else None

    def _environment(self) -> list[Task]:
        services, lock = self._services, None
        try:
            lock = self._locks.base()
            if reason := self._cannot_run():
                self._record.save(None, lock, Result("not-run", "solve", reason))
                return self._batches(None)
            rows = self._record.keep(None, self._record.current(None, lock))
            if not rows:
                matrix, place = services.context.matrix, self._place(lock)
                attempt = functools.partial(check_environment, services.attempts, matrix, place)
                rows = self._record.save(None, lock, self._settle(attempt, fork=False))
        except (Refused, MachineError, OSError) as error:
            rows = self._record.save(None, lock, as_result(error, "install" if lock else "solve"))
        if rows[0].outcome == "pass" or (rows[0].failed and rows[0].stage == "pip-check"):
            return self._batches(None)
        for check in self._checks:
            self._record.save(check, lock, _standing_on(rows[0]))
        return []

    def _batches(self, after: Check | None) -> list[Task]:
        """A task for each reference route; or for each route that stands on `after`'s."""
        routes: dict[str, list[Check]] = {}
        for check in self._checks:
            follows = after and not check.is_reference and check.case.kind == after.case.kind
            if follows or (check.is_reference and not after):
                routes.setdefault(check.route.name, []).append(check)
        return [self._task(name, functools.partial(self._batch, c)) for name, c in routes.items()]

    def _batch(self, checks: Sequence[Check]) -> list[Task]:
        # Checks with the same needs share an environment, and so a fork server.
        groups: dict[tuple[str, ...], list[Check]] = {}
        for check in checks:
            groups.setdefault(check.needs(self._cell.pins), []).append(check)
        used = {
            self._check(check, needs, fork=len(group) > 1)
            for needs, group in groups.items()
            for check in group
        }
        # The runtime step's servers are small, and serve other cells too.
        finished = [(lock, step) for lock in used if lock for step in checks[0].route.steps[:1]]
        self._services.attempts.prober.servers.close(finished)
        return self._batches(checks[0]) if checks[0].is_reference else []

    def _check(self, check: Check, needs: Sequence[str], *, fork: bool) -> str | None:
        record, lock = self._record, None
        try:
            if broken := self._broken.get(check.key[:2]):
                record.save(check, self._locks.base(), broken)
                return None
            python, wanted = self._cell.axes["python"], check.case.header.requires_python
            if not any(SpecifierSet(wanted).contains(f"{python}.{n}") for n in (0, 99)):
                raise Refused("conflict", f"the case needs Python {wanted}")
            lock = self._locks.extended(needs)
            if reason := self._cannot_run(check):
                record.save(check, lock, Result("not-run", cause=reason))
                return None
            places = [self._place(lock)] * max(1, len(check.route.steps))
            stamp = ""
            if check.route.name == BASELINE:
                places[0] = self._baseline_place(check)
                stamp = f"+{places[0].lock.id}"
            rows = record.keep(check, record.current(check, lock, stamp))
            rows = rows or record.save(check, lock, self._execute(check, places, fork), stamp)
        except (Refused, MachineError, OSError) as error:
            rows = record.save(check, lock, as_result(error, "install" if lock else "solve"))
        if check.is_reference and rows[0].outcome != "pass":
            self._broken[check.key[:2]] = _standing_on(rows[0])
        return lock.id if lock else None

    def _baseline_place(self, check: Check) -> Place:
        cell = self._baseline
        if self._cannot_run(cell=cell):
            raise Refused("not-run", f"the baseline is for {cell.axes['platform']}")
        with _blocking():
            lock = self._services.locks(cell).extended(check.needs(cell.pins))
        return Place(cell, self._services.source(cell), lock)

    def _execute(
        self, check: Check, places: Sequence[Place], fork: bool
    ) -> Result | Mapping[str, Result]:
        attempts = self._services.attempts
        if check.case.kind == "command":
            return self._command(check, places[0])
        steps = [
            (place, Step(name, check.case, check.options))
            for place, name in zip(places, check.route.steps, strict=True)
        ]
        if check.route.name == BASELINE:
            with _blocking():
                attempts.environments.get(places[0].source, places[0].lock)
        result = self._settle(functools.partial(attempts.run, steps), fork=fork)
        if result.outcome == "flaky":
            attempts.distrust(steps)
        if result.step == "record" and result.failed:
            cause = f"the baseline ended in {result.outcome}: {result.cause}"
            return Result("blocked", cause=cause, log=result.log)
        return result

    def _settle(self, attempt: Callable[[Way], Result], *, fork: bool) -> Result:
        options = self._options
        shortcuts = options.reuse and not options.python
        return settle(
            attempt, self._services.memory, shortcuts=shortcuts, fork=fork, repeat=options.repeat
        )

    def _command(self, check: Check, place: Place) -> Mapping[str, Result]:
        services = self._services
        env = services.attempts.environments.get(place.source, place.lock)
        return settle_tests(
            lambda memory: run_command(check.case, env, services.variables, memory),
            services.memory,
            self._options.repeat,
        )


@contextlib.contextmanager
def _blocking() -> Iterator[None]:
    """A finding about the baseline cell is none about this one."""
    try:
        yield
    except Refused as refused:
        cause = f"the baseline ended in {refused.outcome}: {refused.cause}"
        raise Refused("blocked", cause) from None


def _standing_on(row: Row) -> Result:
    outcome, cause = standing_on(Verdict(row.outcome, row.cause), row.route)
    return Result(outcome, row.stage, cause, blocked_by=row.route)
