"""What one check says of one dependent. Only a difference counts, and only one that recurs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from compatrix.answers.downstream.evidence import top_modules
from compatrix.answers.downstream.pairing import Pairing, Setup
from compatrix.answers.faults import Fault
from compatrix.answers.grading import Standard, grade
from compatrix.answers.session import OutOfTime
from compatrix.answers.trials import Trial, ran_and_failed
from compatrix.model.check import Check
from compatrix.model.keys import CheckKey, item_of
from compatrix.model.words import counted
from compatrix.results.sweeps import Status
from compatrix.routes.downstream import IMPORT, LINKS, NOT_REACHED, TEST_SUITE

#: How often a difference has to show again. A test that fails at random half of the time then
#: passes for a break once in a thousand sweeps. An import seldom does.
_REPEATS = 4
_IMPORT_REPEATS = 2
#: Of the tests that one error costs, this many are run again.
_SAMPLE = 20


class Unconfirmed(OutOfTime):
    """Something failed on the new side, and there was no time to run it again."""


@dataclass(frozen=True)
class Difference:
    """Errors that show on one side every time, and never on the other."""

    faults: Sequence[Fault]
    #: The tests on which that was seen.
    tests: frozenset[CheckKey]
    #: Whether they show it without the rest of their suite.
    shows_alone: bool


@dataclass(frozen=True)
class Judgement:
    #: None where the check gave no evidence on either side.
    status: Status | None
    cause: str | None = None
    passed: int = 0
    difference: Difference | None = None
    notes: Sequence[str] = field(default_factory=list)
    #: Whether the machine or the network kept it from running.
    is_machine_fault: bool = False


def judge(pairing: Pairing, check: Check, old: Setup, new: Setup) -> Judgement:
    before, after = pairing.run(old, check), pairing.run(new, check)
    for setup, trial in ((old, before), (new, after)):
        obstacle = _obstacle(trial)
        if obstacle:
            where = f"with {pairing.change.name} {setup.release}: {obstacle}"
            return Judgement(Status.UNDECIDED, where, is_machine_fault=not trial.refusal)
    notes = []
    unreached = _unreached(before)
    if unreached:
        # Both sides were given the same time, and neither got to the end.
        unreached |= _unreached(after)
        notes.append(f"{counted(len(unreached), 'test')} were not reached in the suite's time.")
        before, after = _without(before, unreached), _without(after, unreached)
    status, cause, difference = _compare(pairing, check, (old, new), (before, after))
    both = [row for row in after.failures if row.case and row.check not in before.passed]
    if status is Status.SAME and check.route == IMPORT:
        top = [row for row in both if item_of(row.case) in top_modules(check)]
        if top:
            status, cause = Status.ALREADY_BROKEN, top[0].cause
    if both and status in (Status.SAME, Status.FIXED):
        what = "import" if check.route == IMPORT else "test"
        notes.append(f"{counted(len(both), what)} failed on both sides: {both[0].cause}")
    return Judgement(status, cause, len(before.passed), difference, notes)


def _compare(
    pairing: Pairing, check: Check, setups: tuple[Setup, Setup], trials: tuple[Trial, Trial]
) -> tuple[Status | None, str | None, Difference | None]:
    (old, new), (before, after) = setups, trials
    whole = frozenset([check.key])
    if before.passed:
        worse = grade(after, Standard(before, whole))
        if worse.faults:
            try:
                difference = _confirmed(pairing, check, old, new, worse.faults)
            except OutOfTime as error:
                raise Unconfirmed(f"{error} after this failed: {_text(worse.faults[0])}") from None
            if difference:
                return Status.BROKEN, difference.faults[0].cause, difference
            return Status.UNDECIDED, f"it did not fail every time: {_text(worse.faults[0])}", None
        unjudged = grade(after, Standard(before, whole, stays_green=True)).faults
        if unjudged:
            return Status.UNDECIDED, f"it fails, and did not run before: {_text(unjudged[0])}", None
        if worse.gaps:
            return Status.UNDECIDED, f"less ran than before: {_text(worse.gaps[0])}", None
    if after.passed:
        better = grade(before, Standard(after, whole)).faults
        difference = _confirmed(pairing, check, new, old, better) if better else None
        if difference:
            return Status.FIXED, difference.faults[0].cause, None
        if before.passed:
            return Status.SAME, None, None
        return Status.UNDECIDED, f"nothing passed on the old side: {_why(before)}", None
    failures = [row for row in before.by_subject.values() if ran_and_failed(row)]
    if check.route == TEST_SUITE:
        # A suite that does not even load most often lacks something that its project left unsaid.
        failures = [row for row in failures if "::" in item_of(row.case)]
    if failures:
        return Status.ALREADY_BROKEN, failures[0].cause, None
    return None, _why(before), None


def _confirmed(
    pairing: Pairing, check: Check, good: Setup, bad: Setup, faults: Sequence[Fault]
) -> Difference | None:
    """Each repeat is a check of its own, so that an interrupted sweep does not make it twice."""
    suspects = {key for fault in faults for key in fault.checks[:_SAMPLE]}
    if check.route == LINKS:
        # Nothing ran, so nothing was left to chance.
        return Difference(faults, frozenset(suspects), shows_alone=False)
    repeats = _IMPORT_REPEATS if check.route == IMPORT else _REPEATS
    number = 1
    # Alone is quicker, but a test may need the ones before it.
    for alone in (True, False) if check.route == TEST_SUITE else (False,):
        steady = suspects
        for _ in range(repeats):
            number += 1
            again = replace(check, options={**check.options, "run": number})
            steady = _still_failing(pairing, again, good, bad, steady, alone=alone)
            if not steady:
                break
        if steady:
            kept = [fault for fault in faults if steady.intersection(fault.checks)]
            return Difference(kept, frozenset(steady), alone)
    return None


def _still_failing(
    pairing: Pairing,
    check: Check,
    good: Setup,
    bad: Setup,
    suspects: Collection[CheckKey],
    *,
    alone: bool,
) -> set[CheckKey]:
    own = {key._replace(options=check.key.options): key for key in suspects}
    only = frozenset(own if alone else [check.key])
    reference = pairing.run(good, check, only)
    failing = pairing.grade(bad, check, Standard(reference, only)).failing
    return {own[key] for key in failing & own.keys()}


def _obstacle(trial: Trial) -> str:
    """What kept the whole check from running. A single test may well fail to download."""
    for row in trial.errors:
        if not row.case or row.stage in ("solve", "install"):
            return row.cause or ""
    return trial.refusal


def _unreached(trial: Trial) -> set[CheckKey]:
    return {key for key, row in trial.by_subject.items() if row.cause == NOT_REACHED}


def _without(trial: Trial, keys: Collection[CheckKey]) -> Trial:
    return replace(trial, rows=[row for row in trial.rows if row.check not in keys])


def _text(fault: Fault) -> str:
    item = item_of(fault.rows[0].case)
    return f"{item}: {fault.cause}" if item else fault.cause


def _why(trial: Trial) -> str:
    for row in trial.by_subject.values():
        if row.cause:
            return row.cause
    return ""
