"""What it means that a check went from one outcome to another. Nothing else decides that.

`meaning` reads the table for two outcomes. `pair_up` pairs the rows of two runs of a cell, and
also sees what no two outcomes show, such as a test file that stops importing.
"""

import enum
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from compatrix.model.causes import cause_signature, telling_numbers
from compatrix.model.keys import ENV, ENV_KEY, LINK, CheckKey, containers_of, item_of
from compatrix.model.outcome import Outcome
from compatrix.model.result import TESTS_PASSED
from compatrix.model.route import Role
from compatrix.model.row import Row, case_version


class Meaning(enum.StrEnum):
    """The most urgent first."""

    REGRESSION = "regression"
    FIX = "fix"
    #: One run of a flaky check proves neither a fix nor a regression.
    FLAKY = "flaky"
    #: It did not pass before either, and now ends in another way.
    CHANGED = "changed"
    #: It has a verdict, and had none.
    NEW = "new"
    #: It had a verdict, and is now skipped, not collected or never reached.
    LOST = "lost"
    SAME = "same"


class _Class(enum.IntEnum):
    """Outcomes that the table treats alike."""

    PASSES = 0
    WRONG = 1
    STOPS = 2
    FLAKY = 3
    UNSUPPORTED = 4
    UNKNOWN = 5


_CLASSES: dict[Outcome | None, _Class] = {
    Outcome.PASS: _Class.PASSES,
    Outcome.MISMATCH: _Class.WRONG,
    Outcome.FAIL: _Class.STOPS,
    Outcome.CRASH: _Class.STOPS,
    Outcome.TIMEOUT: _Class.STOPS,
    Outcome.CONFLICT: _Class.STOPS,
    Outcome.UNAVAILABLE: _Class.STOPS,
    Outcome.FLAKY: _Class.FLAKY,
    Outcome.UNSUPPORTED: _Class.UNSUPPORTED,
    Outcome.BLOCKED: _Class.UNKNOWN,
    Outcome.ERROR: _Class.UNKNOWN,
    Outcome.NOT_RUN: _Class.UNKNOWN,
    None: _Class.UNKNOWN,
}

#: A line for each class before, and a column for each class after, in the order of `_Class`.
_TABLE = (
    # passes  wrong       stops       flaky  unsupported unknown
    "same     regression  regression  flaky  lost        lost",  # passes
    "fix      same        changed     flaky  lost        lost",  # wrong
    "fix      regression  changed     flaky  lost        lost",  # stops
    "flaky    flaky       flaky       same   lost        lost",  # flaky
    "fix      regression  new         new    same        same",  # unsupported
    "new      new         new         new    same        same",  # unknown
)
_MEANINGS = [list(map(Meaning, line.split())) for line in _TABLE]


def meaning(before: Outcome | None, after: Outcome | None, *, same_cause: bool = True) -> Meaning:
    """None stands for no row. `same_cause` matters only between two failures of one kind."""
    if before is None and after in (Outcome.BLOCKED, Outcome.UNSUPPORTED):
        # Someone who adds a check wants to hear that it cannot run.
        return Meaning.NEW
    if before != after:
        return _MEANINGS[_CLASSES[before]][_CLASSES[after]]
    if same_cause or before in (Outcome.CONFLICT, Outcome.UNAVAILABLE):
        # A solver words one refusal anew with each release that it sees.
        return Meaning.SAME
    if _CLASSES[before] in (_Class.WRONG, _Class.STOPS):
        return Meaning.CHANGED
    return Meaning.SAME


def outcome_of(row: Row | None) -> Outcome | None:
    """What to look up for a row. A maker has no row, so what it blocks stands for its failure."""
    if row is None:
        return None
    if row.outcome == Outcome.BLOCKED and row.blocked_by == Role.MAKER:
        if row.stage == "solve":
            return Outcome.CONFLICT
        return Outcome.FAIL
    return row.outcome


def is_verdict(outcome: Outcome | None) -> bool:
    """Whether it says something of its versions, and not of a machine or another row."""
    return _CLASSES[outcome] is not _Class.UNKNOWN


def has_verdict(row: Row | None) -> bool:
    return is_verdict(outcome_of(row))


def shortfall(before: Row | None, after: Row | None) -> str | None:
    """Where tests or subtests are counted and have no rows: that fewer pass, in words."""
    if not (before and after and before.outcome == after.outcome):
        return None
    had, has = before.metrics.get(TESTS_PASSED), after.metrics.get(TESTS_PASSED)
    if had is None or has is None or has >= had:
        return None
    return f"the number of its tests that pass falls from {had} to {has}"


def meaning_of_rows(before: Row | None, after: Row | None) -> Meaning:
    if after and shortfall(before, after):
        if after.failed:
            return Meaning.REGRESSION
        return Meaning.LOST
    if before and after and after.route == LINK and before.failed and after.failed:
        # Its metrics name what fails, so that one package does not hide the next.
        if after.metrics.keys() - before.metrics.keys():
            return Meaning.REGRESSION
        return Meaning.SAME
    same_cause = True
    if before and after and before.cause != after.cause:
        same_cause = cause_signature(before.cause) == cause_signature(after.cause)
        # The numbers in a mismatch, a crash or a timeout are measurements.
        if same_cause and outcome_of(after) == Outcome.FAIL:
            same_cause = telling_numbers(before.cause) == telling_numbers(after.cause)
    return meaning(outcome_of(before), outcome_of(after), same_cause=same_cause)


@dataclass(slots=True)
class Pair:
    """One check, or one item of it, in two runs."""

    key: CheckKey
    #: Where one run has items and the other has not, a row of the other kind may stand in.
    before: Row | None
    after: Row | None
    meaning: Meaning
    #: For a pass that is lost: the later run's failure that kept it from running, if there is one.
    stopped_by: Row | None = None

    @property
    def passed_before(self) -> bool:
        return outcome_of(self.before) == Outcome.PASS

    @property
    def is_worse(self) -> bool:
        """Whether the later run is not as good as the earlier, be it only for lack of evidence."""
        if self.meaning is Meaning.REGRESSION:
            return True
        return self.passed_before and self.meaning is not Meaning.SAME


def pair_up(old: Mapping[CheckKey, Row], new: Mapping[CheckKey, Row]) -> list[Pair]:
    """A pair for each key of either run. A failure that stops a pass is itself a regression."""
    pairs = {}
    for key in {**new, **old}:
        before, after = old.get(key), new.get(key)
        pairs[key] = Pair(key, before, after, meaning_of_rows(before, after))
    if all(pair.meaning is Meaning.SAME for pair in pairs.values()):
        return list(pairs.values())

    items: dict[CheckKey, list[Pair]] = defaultdict(list)
    for key, pair in pairs.items():
        if key.whole != key:
            items[key.whole].append(pair)
    for key, own in items.items():
        if key in pairs:
            _join_whole_and_items(pairs[key], own)
        _find_what_stopped_items(pairs.get(key), own)
    for pair in pairs.values():
        if _is_lost_pass(pair) and pair.stopped_by is None:
            blocked = pair if pair.after else pairs.get(pair.key.whole, pair)
            _blame(_blocker_of(blocked, pairs), pair)
    return list(pairs.values())


def _join_whole_and_items(whole: Pair, items: list[Pair]) -> None:
    """A case has a row beside those of its items only where it does not pass as a whole."""
    if whole.before is None:
        whole.before = _first_pass(pair.before for pair in items)
    elif whole.after is None:
        whole.after = _first_pass(pair.after for pair in items)
    whole.meaning = meaning_of_rows(whole.before, whole.after)
    if whole.passed_before and not any(pair.before for pair in items):
        # All of it passed, though its items went unnamed.
        for pair in items:
            if pair.after and pair.after.failed:
                pair.before = whole.before
                pair.meaning = meaning_of_rows(pair.before, pair.after)


def _find_what_stopped_items(whole: Pair | None, items: list[Pair]) -> None:
    """Tests go missing when their file, or their whole run, fails before it reaches them."""
    newly_failing = {}
    for pair in items:
        if _stops(pair) and not has_verdict(pair.before):
            newly_failing[item_of(pair.key.case)] = pair
    first = next(iter(newly_failing.values()), None)
    # A test that fails can end the run, but cannot keep another from being collected.
    first_file = next((pair for name, pair in newly_failing.items() if "::" not in name), None)
    nothing_passes = _first_pass(pair.after for pair in items) is None
    for pair in items:
        if not _is_lost_pass(pair) or (pair.after and pair.after.outcome != Outcome.BLOCKED):
            continue
        stopper = _container_of(item_of(pair.key.case), newly_failing)
        if stopper is None and whole and _stops(whole):
            stopper = whole
        # Where the case was edited, one test may have been deleted and another one added.
        suspect = first if pair.after else first_file
        if stopper is None and suspect and (nothing_passes or _is_same_case(pair, suspect)):
            stopper = suspect
        _blame(stopper, pair)


def _container_of(item: str, failing: Mapping[str, Pair]) -> Pair | None:
    """The folder, file or class that an item is in, among those that fail."""
    for name in containers_of(item):
        if name in failing:
            return failing[name]
    return None


def _blocker_of(pair: Pair, pairs: Mapping[CheckKey, Pair]) -> Pair | None:
    """The check beneath this one, if that failed."""
    route = pair.after.blocked_by if pair.after else None
    if _stops(pair) or route is None:
        return pair if _stops(pair) else None
    key = ENV_KEY if route == ENV else pair.key._replace(route=route, made_with="")
    beneath = pairs.get(key) or pairs.get(key.whole)
    return beneath if beneath and _stops(beneath) else None


def _blame(stopper: Pair | None, lost: Pair) -> None:
    if stopper:
        lost.stopped_by = stopper.after
        stopper.meaning = Meaning.REGRESSION


def _stops(pair: Pair) -> bool:
    return _CLASSES[outcome_of(pair.after)] in (_Class.STOPS, _Class.WRONG)


def _is_lost_pass(pair: Pair) -> bool:
    return pair.meaning is Meaning.LOST and pair.passed_before


def _is_same_case(earlier: Pair, later: Pair) -> bool:
    assert earlier.before and later.after
    return case_version(earlier.before.case_hash) == case_version(later.after.case_hash)


def _first_pass(rows: Iterable[Row | None]) -> Row | None:
    for row in rows:
        if row and row.outcome == Outcome.PASS:
            return row
    return None
