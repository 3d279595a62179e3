"""The one executor: takes each job of a cell from its plan to its rows."""

import functools
from collections.abc import Sequence

from compatrix.errors import MachineError
from compatrix.model.cell import Cell
from compatrix.model.keys import ENV_KEY, CheckKey
from compatrix.model.outcome import Outcome
from compatrix.model.result import WHOLE, Result, Results
from compatrix.runner.context import RunContext
from compatrix.runner.execute import blocking
from compatrix.runner.execute.env_check import check_environment
from compatrix.runner.execute.jobs import fingerprint_of
from compatrix.runner.execute.link_check import check_links
from compatrix.runner.plan import Job
from compatrix.runner.preparing import after_builds, build_again
from compatrix.runner.record import CellRecord, Inputs
from compatrix.sources import emulation
from compatrix.sources.protocol import Refused, as_result


class Executor:
    """Runs lists of one cell's jobs. Several threads may each be running one list."""

    def __init__(self, context: RunContext, cell: Cell) -> None:
        self._context = context
        self._cell = cell
        # Held for as long as the cell has work, so that its lock file is read once.
        self._locks = context.resolver.locks(cell)
        #: The results that later jobs wait for.
        self._done: dict[CheckKey, Results] = {}

    @functools.cached_property
    def _record(self) -> CellRecord:
        return CellRecord(self._context, self._cell)

    def run(self, jobs: Sequence[Job]) -> None:
        calls = [call for job in jobs for call in (*job.elsewhere, *job.calls)]
        with self._context.launcher.batch(calls):
            for job in jobs:
                results = self._run_job(job)
                if job.check is None or job.check.is_reference:
                    self._done[job.key] = results
                if job.check is None:
                    check_links(self._context, self._record, self._cell, results[WHOLE])

    def prefetch(self, job: Job) -> None:
        """Download the cell's packages, if it has work to do."""
        lock = self._locks.base()
        if not job.skip and not self._record.current(job, Inputs(lock)):
            self._context.steps.owners(lock)

    def _run_job(self, job: Job) -> Results:
        reference = self._done.get(job.after) if job.after else None
        inputs = Inputs(fingerprint=fingerprint_of(reference))
        try:
            inputs.lock = self._locks.base()
        except (Refused, MachineError, OSError) as error:
            return self._save(
                job, inputs, self._blocked(job, reference) or as_result(error, "solve")
            )
        unrun = self._blocked(job, reference) or self._solve(job, inputs) or job.skip
        if unrun:
            return self._save(job, inputs, unrun)
        job = after_builds(job, self._context.matrix)
        rows = self._record.current(job, inputs)
        if rows:
            return self._record.keep(job, rows)
        results = self._execute(job, inputs, reference)
        if self._cell.axes["platform"] == self._context.host.emulated:
            results = {name: emulation.reclassify(result) for name, result in results.items()}
        return self._record.save(job, inputs, results)

    def _blocked(self, job: Job, reference: Results | None) -> Result | None:
        if job.key == ENV_KEY:
            return None
        if (
            self._context.host.solve_only
            and reference
            and reference[WHOLE].outcome is Outcome.NOT_RUN
        ):
            # Nothing runs, and every route's lock is wanted.
            reference = None
        by_environment = blocking.by_environment(job, self._done[ENV_KEY][WHOLE])
        return by_environment or blocking.by_reference(job, reference)

    def _solve(self, job: Job, inputs: Inputs) -> Result | None:
        """Fill in the job's locks. Returns its result if they cannot be had."""
        try:
            inputs.lock = self._locks.extended(job.needs)
            if job.check and job.check.case.argv and not job.skip:
                build_again(inputs.lock, self._context.matrix)
        except (Refused, MachineError, OSError) as error:
            inputs.lock = None
            return as_result(error, "solve")
        try:
            for call in job.elsewhere:
                inputs.other_locks.append(self._context.resolver.lock(call.cell, call.needs))
        except (Refused, MachineError, OSError) as error:
            assert job.other_role is not None
            return blocking.by_other_environment(job.other_role, as_result(error, "solve"))
        return None

    def _execute(self, job: Job, inputs: Inputs, reference: Results | None) -> Results:
        if job.check:
            return self._context.jobs.run(job, reference)
        assert inputs.lock is not None
        try:
            return {WHOLE: check_environment(self._context, self._cell, inputs.lock)}
        except (Refused, MachineError, OSError) as error:
            return {WHOLE: as_result(error, "install")}

    def _save(self, job: Job, inputs: Inputs, result: Result) -> Results:
        return self._record.save(job, inputs, {WHOLE: result})
