"""One job: its items in chunks, and each chunk through its steps, with retries."""

from __future__ import annotations

import functools
import math
import threading
from dataclasses import replace
from typing import Callable, Protocol, Sequence

from compatrix.model.outcome import OUTCOMES, Outcome
from compatrix.model.result import NOTHING_YET, WHOLE, Result, Results
from compatrix.model.route import Step
from compatrix.runner.execute import blocking
from compatrix.runner.execute.probing import PROBE
from compatrix.runner.execute.retry import RetryPolicy, RunMode, run_with_retries
from compatrix.runner.plan import Job, StepCall
from compatrix.system.hashing import digest
from compatrix.system.threads import side_by_side

_LIST_ITEMS = Step(PROBE / "steps/list_items.py")
_MAX_CHUNK = 2500

#: Told of each folder that a step of a job hands on.
OnHandover = Callable[[Job, StepCall, str], None]


class StepRunner(Protocol):
    def run(self, call: StepCall, mode: RunMode) -> Results:
        """Never raises for a finding or a fault; those are results."""

    def distrust(self, call: StepCall) -> None:
        """The step has been seen to disagree with itself."""


class JobRunner:
    """The rules for running a job, which are the same in a run, on a worker and in a bundle."""

    def __init__(
        self,
        steps: StepRunner,
        policy: RetryPolicy,
        threads: int,
        on_handover: OnHandover | None = None,
    ) -> None:
        self._on_handover = on_handover
        self._steps = steps
        self._policy = policy
        self._threads = threads
        #: What the steps gave that many jobs wait for: listings, and those in other environments.
        self._made: dict[str, Results] = {}
        self._making: dict[str, threading.Lock] = {}

    def run(self, job: Job, reference: Results | None = None) -> Results:
        """`reference` holds the results of the check that it waited for."""
        assert job.check is not None
        if not job.check.case.has_items:
            return self._run_chunk(job, [], reference)
        if reference and not job.other_role and not job.check.case.header.pickle_items:
            items = [name for name in reference if name != WHOLE]
        else:
            # Another environment gets the same chunks from every cell, and so runs them once.
            listing = self.list_items(job)
            if not listing.passed:
                return {WHOLE: listing}
            items = [name for name in listing.listed if job.check.wants_item(name)]
            job = with_pickled_items(job, listing)
        if not items:
            return {WHOLE: Result(Outcome.BLOCKED, "run", "no item has the name that was given")}
        run_chunk = functools.partial(self._run_chunk, job, reference=reference)
        results: Results = {WHOLE: NOTHING_YET}
        for chunk in side_by_side(run_chunk, self._chunks(items), self._threads):
            whole = _worst_of(results[WHOLE], chunk[WHOLE])
            results.update(chunk)
            results[WHOLE] = whole
        return results

    def run_call(self, call: StepCall, received: str | None = None) -> Result:
        """One step by itself, with retries. `received` is an earlier result's `handover`."""
        return self._run_steps([call], {WHOLE: replace(NOTHING_YET, handover=received)})[WHOLE]

    def list_items(self, job: Job) -> Result:
        """Its `listed` has at least the items that the job wants."""
        first = (*job.elsewhere, *job.calls)[0]
        assert job.check is not None and first.case is not None
        step = _LIST_ITEMS
        if first.step.preloads:
            step = replace(step, process=first.step.process, preloads=first.step.preloads)
        names = job.check.only_items
        if any("*" in name for name in names):
            names = ()
        call = replace(first, step=step, loads_case=True, only_tests=names)
        if not job.other_role and not first.case.header.pickle_items:
            return self.run_call(call)
        # What a route adds to the cell can change the items, and who can read their pickles.
        key = digest(step.file, call.cell.id, call.needs, first.case.name, call.options, names)
        # A pickle may name a file of its environment, so no other cell may reuse it.
        fingerprint = call.cell.id if first.case.header.pickle_items else None
        before = {WHOLE: replace(NOTHING_YET, fingerprint=fingerprint)}
        listing = self._remembered(key, call, before)[WHOLE]
        if job.other_role and not listing.passed:
            return blocking.by_other_environment(job.other_role, listing)
        return listing

    def _chunks(self, items: list[str]) -> list[list[str]]:
        """Of equal size, and as many for each thread."""
        rounds = math.ceil(len(items) / (self._threads * _MAX_CHUNK))
        size = math.ceil(len(items) / (self._threads * rounds))
        return [items[start : start + size] for start in range(0, len(items), size)]

    def _run_chunk(self, job: Job, items: list[str], reference: Results | None) -> Results:
        start = replace(NOTHING_YET, fingerprint=fingerprint_of(reference))
        results = dict.fromkeys([WHOLE, *items], start)
        for call in job.elsewhere:
            results = self._run_once(call, results)
            self._announce(job, call, results)
        if job.other_role:
            for name, result in results.items():
                if result.passed:
                    # Whether it is reused, and whether it ran, is said of the cell's own steps.
                    results[name] = replace(result, reused_from=None, reuse=None, executed=False)
                else:
                    results[name] = blocking.by_other_environment(job.other_role, result)
        if reference and job.check and job.check.waits_for_items:
            for name in items:
                if name in reference and not reference[name].passed:
                    results[name] = blocking.item_by_reference(job, reference[name])
        results = self._run_steps(job.calls, results, job)
        if job.check and job.check.is_reference:
            return {name: blocking.by_generated_inputs(result) for name, result in results.items()}
        return results

    def _announce(self, job: Job, call: StepCall, results: Results) -> None:
        whole = results[WHOLE]
        if self._on_handover and whole.passed and whole.handover:
            self._on_handover(job, call, whole.handover)

    def _run_once(self, call: StepCall, before: Results) -> Results:
        """However many cells and routes ask, a maker exports a model once."""
        assert call.case is not None
        given = [(name, r.outcome, r.handover, r.fingerprint) for name, r in before.items()]
        case = (call.case.name, call.options, call.rtol, call.atol)
        key = digest(call.step.file, call.cell.id, call.needs, case, given)
        return self._remembered(key, call, before)

    def _remembered(self, key: str, call: StepCall, before: Results) -> Results:
        with self._making.setdefault(key, threading.Lock()):
            if key not in self._made:
                self._made[key] = self._run_steps([call], before)
        return dict(self._made[key])

    def _run_steps(
        self, calls: Sequence[StepCall], before: Results, job: Job | None = None
    ) -> Results:
        is_command = bool(calls and calls[0].case and calls[0].case.argv)

        def attempt(mode: RunMode, only: Sequence[str] | None) -> Results:
            results = before
            if only and not is_command:
                results = {name: before[name] for name in (WHOLE, *only)}
            for call in calls:
                if only and is_command:
                    call = replace(call, only_tests=tuple(only))
                results = self._run_step(call, results, mode)
                if job:
                    self._announce(job, call, results)
            return results

        results = run_with_retries(attempt, self._policy, is_command=is_command)
        if any(result.outcome is Outcome.FLAKY for result in results.values()):
            for call in calls:
                self._steps.distrust(call)
        return results

    def _run_step(self, call: StepCall, before: Results, mode: RunMode) -> Results:
        """Take whatever has passed so far through one more step."""
        results = dict(before)
        if not before[WHOLE].passed:
            for name, result in before.items():
                if result.passed:
                    cause = "the case failed before this item's last step"
                    results[name] = Result(Outcome.BLOCKED, result.stage, cause)
            return results
        call = replace(call, fingerprint=fingerprint_of(before))
        for received, items in _by_handover(before).items():
            after = self._steps.run(replace(call, received=received, items=items), mode)
            whole = _worst_of(results[WHOLE], after[WHOLE])
            if items and not after[WHOLE].passed:
                # The step did not get as far as these items, as when its environment is missing.
                stopped = Result(Outcome.BLOCKED, "run", "the case failed before this item")
                after = {**dict.fromkeys(items, stopped), **after}
            for name, result in after.items():
                results[name] = before.get(name, NOTHING_YET).then(result)
            results[WHOLE] = whole
        return results


def with_pickled_items(job: Job, listing: Result) -> Job:
    """A pickle is read only in the environment that the items were listed for."""
    folder = listing.handover
    if job.elsewhere:
        calls = tuple(replace(call, pickled_items=folder) for call in job.elsewhere)
        return replace(job, elsewhere=calls)
    return replace(job, calls=tuple(replace(call, pickled_items=folder) for call in job.calls))


def fingerprint_of(results: Results | None) -> str | None:
    """One hash for everything that passed, or None if any of that has none."""
    if not results:
        return None
    if results[WHOLE].fingerprint or len(results) == 1:
        return results[WHOLE].fingerprint
    each = {name: r.fingerprint for name, r in results.items() if name != WHOLE and r.passed}
    return digest(each) if all(each.values()) else None


def _by_handover(results: Results) -> dict[str | None, tuple[str, ...] | None]:
    """The items that go on, by the folder that holds their files. A retry makes a second one."""
    if len(results) == 1:
        return {results[WHOLE].handover: None}
    groups: dict[str | None, list[str]] = {}
    for name, result in results.items():
        if name != WHOLE and result.passed:
            groups.setdefault(result.handover, []).append(name)
    return {received: tuple(names) for received, names in groups.items()}


def _worst_of(first: Result, second: Result) -> Result:
    """Two processes of one check, summed up."""
    if OUTCOMES.index(first.outcome) < OUTCOMES.index(second.outcome):
        return second.then(first)
    return first.then(second)
