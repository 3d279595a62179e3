"""One cell's rows: which stored ones still count, and saving new ones."""

import datetime
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

from compatrix.model.cell import Cell
from compatrix.model.keys import ENV_KEY, CheckKey, item_of
from compatrix.model.outcome import Outcome
from compatrix.model.result import NOTHING_YET, WHOLE, Result, Results
from compatrix.model.row import Row
from compatrix.results import building, environments
from compatrix.results.masking import masked
from compatrix.results.store import Reads
from compatrix.runner.context import RunContext
from compatrix.runner.execute.probing import code_digest
from compatrix.runner.plan import Job
from compatrix.runner.reuse.reads import first_change
from compatrix.sources.lock import Lock
from compatrix.system.hashing import digest

_log = logging.getLogger(__name__)
_COUNTS = "its stored row counts"


@dataclass
class Inputs:
    """What a job's result depends on, as far as that has been worked out."""

    lock: Lock | None = None
    #: Those of its steps in another environment.
    other_locks: list[Lock] = field(default_factory=list)
    #: Of the reference's values; for `link`, of what it holds the binaries to.
    fingerprint: str | None = None


class CellRecord:
    """Decides whether a job has to run, and turns its results into stored rows."""

    def __init__(self, context: RunContext, cell: Cell) -> None:
        self._context = context
        self._cell = cell
        origin = context.options.added_to(context.matrix.origin)
        self._origin = building.origin_in(cell, context.matrix, origin)
        self._rows: dict[CheckKey, list[Row]] = {}
        self._reads: dict[CheckKey, Reads] = {}
        for row, reads in context.store.of_cell(cell.id):
            # The rows of other variants are other checks.
            if row.variant == self._origin.variant_of(row.route):
                self._rows.setdefault(row.check.whole, []).append(row)
                self._reads[row.check.whole] = reads

    def current(self, job: Job, inputs: Inputs) -> list[Row]:
        """The job's stored rows, if they ran and nothing that they depend on can have changed."""
        reason = self._why_outdated(job, inputs) or self._why_in_doubt(job)
        if _log.isEnabledFor(logging.DEBUG):
            name = f"{job.key.case} {job.key.route} in {self._cell.id}".strip()
            _log.debug("%s: %s", name, f"runs, because {reason}" if reason else _COUNTS)
        return [] if reason else self._stored(job)

    def has_rows(self, job: Job) -> bool:
        return bool(self._stored(job))

    def keep(self, job: Job, rows: Sequence[Row]) -> Results:
        """Report stored rows, following any edit of `known`."""
        kept = []
        results = {WHOLE: NOTHING_YET}
        for stored in rows:
            row = building.with_known(stored, job.check, self._context.matrix)
            if row is not stored:
                self._context.store.set_known(row)
            kept.append(row)
            results[item_of(row.case)] = Result(row.outcome, row.stage, row.cause)
        self._context.report(kept, new=False)
        return results

    def save(self, job: Job, inputs: Inputs, results: Results) -> Results:
        self._context.changed_reads.clear()
        rows = self.rows(job, inputs, results)
        # Some of a program's tests must not be stored as passes without the crash that followed.
        has_crashed = bool(job.check and job.check.case.argv) and results[WHOLE].failed
        if job.check and job.check.only_items and not has_crashed:
            self._context.store.add_items(rows, results[WHOLE].reads)
            self._context.report(rows, new=True)
            return results
        stored = self._stored(job)
        if not any(row.execution for row in rows):
            if rows[0].outcome is Outcome.NOT_RUN and _ran_on_the_same(stored, rows[0]):
                # Do not overwrite a real result with `not-run`. One in doubt is just not shown.
                if not self._why_outdated(job, inputs) and not self._why_unvouched(job):
                    return self.keep(job, stored)
                self._context.report(rows, new=False)
                return results
            if _comparable_fields(stored) == _comparable_fields(rows):
                self.keep(job, stored)
                return results
        self._context.store.add(rows, results[WHOLE].reads)
        self._context.report(rows, new=True)
        return results

    def left_out(self) -> list[Row]:
        """A row for a cell that a sample left out, with no claim about it."""
        result = Result(Outcome.NOT_RUN, cause="left out of the sample")
        rows = self.rows(Job(self._cell), Inputs(), {WHOLE: result})
        if not self._rows:
            self._context.store.add(rows)
        return rows

    def rows(self, job: Job, inputs: Inputs, results: Results) -> list[Row]:
        context = self._context
        template = building.template(
            self._origin, self._cell, job.check, context.machine, job.key.route
        )
        template.probe = self._probe_hash(job, inputs)
        if inputs.lock:
            _describe_lock(template, inputs.lock)
        if inputs.other_locks:
            template.other_packages = inputs.other_locks[-1].versions
        rows = building.rows_of(
            template, results, has_items=bool(job.check and job.check.case.has_items)
        )
        return [masked(building.with_known(row, job.check, context.matrix)) for row in rows]

    def _stored(self, job: Job) -> list[Row]:
        rows = self._rows.get(job.key, [])
        if job.check and job.check.only_items:
            wanted = [row for row in rows if job.check.wants_item(item_of(row.case))]
            if not job.check.case.argv:
                return wanted
            # With what else that run reported, such as a file that failed to load.
            times = {row.time for row in wanted}
            return [row for row in rows if row.time in times]
        return rows

    def _probe_hash(self, job: Job, inputs: Inputs) -> str:
        """All that a row depends on besides its lock, its case and its machine."""
        others = tuple(lock.id for lock in inputs.other_locks)
        key = job.check, others, inputs.fingerprint
        if key in self._context.probe_hashes:
            return self._context.probe_hashes[key]
        steps = []
        for call in (*job.elsewhere, *job.calls):
            steps.append((call.step.name, code_digest(call.step.file.parent), call.rtol, call.atol))
        # The same text in another folder reads other files.
        case = job.check.case if job.check else None
        place = case.path if case and not case.header.self_contained else None
        # So that the rows of some items never pass for those of them all.
        settings = (self._context.settings_hash, job.check and job.check.only_items)
        found = digest(settings, code_digest(None), steps, place, others, inputs.fingerprint)
        return self._context.probe_hashes.setdefault(key, found)

    def _why_outdated(self, job: Job, inputs: Inputs) -> str | None:
        rows = self._stored(job)
        if not inputs.lock or not any(row.execution for row in rows):
            return "it has not run before"
        probe = self._probe_hash(job, inputs)
        for row in rows:
            if row.lock != inputs.lock.id:
                return "its packages have changed"
            if job.check and row.case_hash != job.check.case.hash:
                return "the case has changed"
            if row.probe != probe:
                return "its steps, variables, other environment or reference's values have changed"
        return None

    def _why_in_doubt(self, job: Job) -> str | None:
        options, rows = self._context.options, self._stored(job)
        if options.fresh or options.repeat > 1:
            return "stored rows are ignored"
        if options.keep and job.check and job.check.route.uses_maker:
            return "its files are wanted"
        for row in rows:
            if row.outcome is Outcome.ERROR:
                return "the machine was at fault last time"
            if row.reused_from and not options.reuse:
                return "its row was reused"
            if row.machine != self._context.machine:
                return "its row is from another machine"
        if job.key == ENV_KEY and self._was_replaced(rows[0]):
            return "its environment file has been run with other packages since"
        return self._why_unvouched(job)

    def _was_replaced(self, row: Row) -> bool:
        if not environments.is_of_a_file(row):
            return False
        replaced = environments.replaced(environments.rows_of_files(self._context.store))
        return (row.cell, row.variant.setup) in replaced

    def _why_unvouched(self, job: Job) -> str | None:
        reads = self._reads[job.key]
        if reads is not None:
            known, key = self._context.changed_reads, (*reads, *reads.values())
            try:
                changed = known[key]
            except KeyError:
                changed = known[key] = first_change(reads)
            return f"it {changed}, which has changed" if changed else None
        if job.check is None:
            return None
        if job.check.case.header.self_contained:
            # Rows that were merged from elsewhere come with no reads.
            return None
        # Other checks are keyed on what a model's reference computes, so that has to be known.
        since = self._context.options.trusted_since
        gives_fingerprint = job.check.is_reference and job.check.case.kind in ("model", "graph")
        made = datetime.datetime.fromisoformat(self._stored(job)[0].time)
        if since and made >= since and not gives_fingerprint:
            return None
        return "what it read is not known for certain, and the case is not `self-contained`"


def _ran_on_the_same(stored: Sequence[Row], row: Row) -> bool:
    """Whether the stored rows are real results for this row's packages and case."""
    same = all((old.lock, old.case_hash) == (row.lock, row.case_hash) for old in stored)
    return same and any(old.execution for old in stored)


def _describe_lock(row: Row, lock: Lock) -> None:
    row.lock = lock.id
    row.packages = lock.versions
    row.patches = list(lock.patches)
    row.relaxed = list(lock.relaxed)
    row.tightened = list(lock.tightened)
    row.builds = {artifact.name: artifact.build for artifact in lock.artifacts if artifact.build}
    if lock.source != "pypi":
        row.from_pypi = [artifact.name for artifact in lock.artifacts if artifact.origin == "pypi"]


def _comparable_fields(rows: Sequence[Row]) -> set[tuple[object, ...]]:
    return {
        (r.case, r.outcome, r.stage, r.cause, r.lock, r.case_hash, r.execution, r.machine)
        for r in rows
    }
