"""Is a candidate as good as the reference? No search decides that for itself."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from compatrix.answers.faults import Fault, grouped
from compatrix.answers.trials import BEFORE_RUNNING, Trial, Verdict
from compatrix.model.keys import ENV, LINK, CheckKey, case_of, containers_of, item_name, item_of
from compatrix.model.names import package_name
from compatrix.model.outcome import FAILURES, Outcome
from compatrix.model.pairs import Meaning, Pair, has_verdict, outcome_of, pair_up, shortfall
from compatrix.model.result import TESTS_PASSED
from compatrix.model.row import Row
from compatrix.results.summary import lacks_second_opinion

#: A complaint of `pip check`, as uv and as pip word it.
_COMPLAINT = re.compile(
    r"(?:The package (?P<by>\S+) requires|(?P<by_pip>\S+) \d\S* (?:has requirement|requires)) "
    r"(?P<requirement>(?P<of>\w[\w.-]*).*?), (?:but|which) "
)
_CANNOT_RUN = (Outcome.UNSUPPORTED, Outcome.CONFLICT, Outcome.UNAVAILABLE)


class Complaint(NamedTuple):
    """An unmet requirement that `pip check` found."""

    #: The package that requires, and the one that is required.
    packages: frozenset[str]
    requirement: str


@dataclass(frozen=True)
class Standard:
    """What a candidate is held to."""

    reference: Trial
    #: Only these checks and tests count. None for all.
    only: frozenset[CheckKey] | None = None
    #: Every failure counts, even one that the reference has too.
    faultless: bool = False
    #: A complaint of `pip check` is a failure only if it involves all of these packages.
    about: frozenset[str] = frozenset()
    #: A failure counts even where the reference skipped the test, or did not have it.
    stays_green: bool = False

    def narrowed(self, checks: Iterable[CheckKey]) -> "Standard":
        """A test that the reference did not run proves nothing alone, so its case runs whole."""
        only = set(checks)
        for key in list(only):
            if self.stays_green and not has_verdict(self.reference.by_check.get(key)):
                only.add(key.whole)
        return replace(self, only=frozenset(only))


@dataclass(frozen=True)
class Grade:
    trial: Trial
    standard: Standard
    #: What ran and failed, one for each error.
    faults: Sequence[Fault] = ()
    #: What gave less evidence than the reference: it skips, is flaky, or was never reached.
    gaps: Sequence[Fault] = ()

    @property
    def verdict(self) -> Verdict:
        if self.faults:
            return Verdict.BAD
        if self.gaps:
            return Verdict.UNTESTED
        return Verdict.GOOD

    @property
    def is_good(self) -> bool:
        return self.verdict is Verdict.GOOD

    @property
    def why(self) -> str:
        """Why it is not good; empty if it is."""
        if self.faults:
            return self.faults[0].text
        return self.trial.refusal or (self.gaps[0].text if self.gaps else "")

    @property
    def errors(self) -> list[Fault]:
        """All that makes it not good: what fails, and what no longer runs."""
        return [*self.faults, *self.gaps]

    @property
    def failures(self) -> list[Row]:
        return _rows(self.faults)

    @property
    def flaky(self) -> list[Row]:
        return [row for row in _rows(self.gaps) if row.outcome == Outcome.FLAKY]

    @property
    def failing(self) -> set[CheckKey]:
        """The checks and tests that fail."""
        return _checks(self.faults)

    @property
    def spoilt(self) -> set[CheckKey]:
        """The checks and tests that fail, or that no longer run."""
        return _checks(self.errors)


def grade(trial: Trial, standard: Standard) -> Grade:
    """Good if nothing is worse than in the reference, and bad if something worse ran and failed."""
    before = standard.reference.by_check
    failures: list[tuple[Row, CheckKey | None]] = []
    gaps: list[tuple[Row, CheckKey | None]] = []
    pairs = pair_up(before, trial.by_check)
    newly_red = _newly_red(pairs) if standard.stays_green else set()
    containers = _containers(trial) if standard.faultless else set()
    for pair in pairs:
        if not _counts(pair.key, trial, standard.only):
            continue
        row = _deciding_row(pair, trial)
        check = pair.key if pair.key in before else None
        unmet = {one.packages for one in complaints(row)}
        if unmet:
            new = unmet - {one.packages for one in complaints(pair.before)}
            counted = unmet if standard.faultless else new
            if any(standard.about <= packages for packages in counted):
                failures.append((row, check))
            elif new:
                gaps.append((row, check))
        elif pair.key in newly_red:
            failures.append((row, pair.key))
        elif pair.is_worse or (standard.faultless and _is_flaw(pair, row, containers)):
            # A maker that fails for the reference too says nothing of the candidate.
            has_failed = _has_failed(row) and (pair.is_worse or row.failed)
            (failures if has_failed else gaps).append((row, check))
    if not failures and not gaps:
        gaps = [(row, None) for row in _lack_of_witness(trial, standard)]
    return Grade(trial, standard, grouped(failures), grouped(gaps))


def flaws(trial: Trial) -> Grade:
    """All that is wrong in a run, whatever any other did."""
    return grade(trial, Standard(trial, faultless=True))


def best(trials: Iterable[Trial]) -> Trial:
    """The one that passes most; of equals, the one in which most ran, and then the first."""

    def merit(trial: Trial) -> tuple[float, ...]:
        counted = sum(row.metrics.get(TESTS_PASSED, 0) for row in trial.rows)
        return len(trial.passed), counted, not trial.refusal, len(trial.failures)

    return max(trials, key=merit)


def all_passing(trials: Sequence[Trial]) -> Trial:
    """A reference that passes what any of these did, and each route that could not run in one."""
    rows: dict[CheckKey, Row] = {}
    for trial in trials:
        for key, row in trial.by_check.items():
            if row.outcome in _CANNOT_RUN and not lacks_second_opinion(row):
                row = replace(row, outcome=Outcome.PASS)
            if key not in rows or _demand(row) > _demand(rows[key]):
                rows[key] = row
    return Trial(trials[0].cell, list(rows.values()))


def complaints(row: Row | None) -> list[Complaint]:
    """Those of the cell's own check, or of a command that ends with one."""
    found: list[Complaint] = []
    if not (row and row.failed and row.cause):
        return found
    if row.stage == "pip-check" or row.cause.startswith("exit status"):
        for match in _COMPLAINT.finditer(row.cause):
            names = (match["by"] or match["by_pip"], match["of"])
            found.append(Complaint(frozenset(map(package_name, names)), match["requirement"]))
    return found


def _newly_red(pairs: Sequence[Pair]) -> set[CheckKey]:
    """What fails, and was skipped or did not exist in the reference, which was green there."""
    alive: set[CheckKey] = set()
    red: set[tuple[CheckKey, str]] = set()
    for pair in pairs:
        if pair.passed_before:
            alive.add(pair.key.whole)
        elif pair.before and pair.before.failed and not (pair.after and item_of(pair.key.case)):
            # A case or a file that failed as a whole, or a test whose parameters have new names.
            red.add((pair.key.whole, item_of(pair.key.case).partition("[")[0]))
    found = set()
    for pair in pairs:
        if pair.meaning is not Meaning.NEW or not (pair.after and _has_failed(pair.after)):
            continue
        whole, item = pair.key.whole, item_of(pair.key.case)
        if pair.before:
            was_green = pair.before.outcome == Outcome.NOT_RUN
        else:
            names = ("", item.partition("[")[0], *containers_of(item))
            was_green = whole in alive and all((whole, name) not in red for name in names)
        if was_green:
            found.add(pair.key)
    return found


def _demand(row: Row) -> tuple[float, ...]:
    """How much it asks of a candidate, as a reference. A pass asks most."""
    return row.outcome == Outcome.PASS, row.failed, row.metrics.get(TESTS_PASSED, 0)


def _counts(key: CheckKey, trial: Trial, only: Collection[CheckKey] | None) -> bool:
    if key.whole in trial.is_baseline_of and key.whole in trial.passed:
        return False
    return only is None or key in only or key.whole in only


def _deciding_row(pair: Pair, trial: Trial) -> Row:
    """The candidate's row that says what became of a check."""
    own = pair.stopped_by or pair.after
    fewer = shortfall(pair.before, own)
    if own and fewer:
        return replace(own, outcome=own.outcome if own.failed else Outcome.NOT_RUN, cause=fewer)
    if own:
        return own
    for key in (_file_of(pair.key), pair.key.whole):
        row = trial.by_check.get(key)
        if row and row.outcome != Outcome.PASS:
            return row
    assert pair.before is not None
    cause = "it was not collected, or never reached"
    return replace(pair.before, cell=trial.cell.id, outcome=Outcome.NOT_RUN, cause=cause, log="")


def _file_of(key: CheckKey) -> CheckKey:
    """pytest has one row for a file that skips itself or fails to load."""
    return key._replace(case=item_name(case_of(key.case), item_of(key.case).partition("::")[0]))


def _has_failed(row: Row) -> bool:
    """What could not be installed has not failed, and a flaky check is evidence of nothing."""
    outcome = outcome_of(row)
    return outcome in FAILURES and outcome != Outcome.FLAKY and row.stage not in BEFORE_RUNNING


def _is_flaw(pair: Pair, row: Row, containers: Collection[tuple[CheckKey, str]]) -> bool:
    if row.failed or row.outcome in (Outcome.BLOCKED, Outcome.ERROR):
        return True
    if row.route == ENV:
        return row.outcome != Outcome.PASS
    if pair.meaning is not Meaning.LOST or not (pair.before and pair.before.failed):
        return False
    # To skip a failing test is no cure, and nor is it to lose the test.
    if pair.after is not None or row.check != pair.key:
        return True
    # But a file or a class that failed to load has no row once it loads.
    item = item_of(pair.key.case)
    is_test = "::" in item if row.route == "command" else bool(item)
    return is_test and (pair.key.whole, item) not in containers


def _containers(trial: Trial) -> set[tuple[CheckKey, str]]:
    """The files and classes of its tests, and the tests without their parameters."""
    found = set()
    for key in trial.by_subject:
        item = item_of(key.case)
        for name in (item.partition("[")[0], *containers_of(item)):
            found.add((key.whole, name))
    return found


def _lack_of_witness(trial: Trial, standard: Standard) -> list[Row]:
    """The rows of a run in which nothing passed. With no case, the environment is the witness."""
    rows = []
    for row in trial.by_check.values():
        if _counts(row.check, trial, standard.only):
            rows.append(row)
    cases = [row for row in rows if row.case]
    if trial.is_baseline_of and trial.passed:
        return []
    if any(row.route != LINK for row in rows):
        # It runs nothing, so it is a witness only where it is all that is asked.
        rows = [row for row in rows if row.route != LINK]
    for row in cases or rows:
        if row.outcome == Outcome.PASS or row.metrics.get(TESTS_PASSED) or complaints(row):
            return []
    if rows:
        return cases or rows
    cause = trial.refusal or "the checks in question do not exist here"
    return [replace(trial.rows[0], outcome=Outcome.NOT_RUN, cause=cause)]


def _rows(faults: Iterable[Fault]) -> list[Row]:
    rows = []
    for fault in faults:
        rows += fault.rows
    return rows


def _checks(faults: Iterable[Fault]) -> set[CheckKey]:
    checks = set()
    for fault in faults:
        checks.update(fault.checks)
    return checks
