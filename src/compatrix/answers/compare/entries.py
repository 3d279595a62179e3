"""One line of a comparison: a check in the old and the new environment, and what that means."""

import enum
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from compatrix.answers.compare.intervals import Shift
from compatrix.answers.compare.timing import MEMORY, Estimates
from compatrix.answers.trials import BEFORE_RUNNING, Trial
from compatrix.model.check import Check
from compatrix.model.keys import CheckKey, case_of, containers_of, item_of
from compatrix.model.outcome import Outcome
from compatrix.model.pairs import (
    Meaning,
    Pair,
    has_verdict,
    meaning,
    outcome_of,
    pair_up,
    shortfall,
)
from compatrix.model.row import Row
from compatrix.results.summary import lacks_second_opinion


class Status(enum.StrEnum):
    """Worst first. Those down to SAME are also the verdicts."""

    BROKEN = "broken"
    CHANGED = "changed"
    SLOWER = "slower"
    LARGER = "larger"
    UNDECIDED = "undecided"
    SAME = "same"
    FIXED = "fixed"
    #: It does not pass in either, so the upgrade is not the cause.
    NEITHER = "neither"


REGRESSIONS = (Status.BROKEN, Status.CHANGED, Status.SLOWER, Status.LARGER)
OWN_CODE = ("script", "call", "command")
_PATH = re.compile(r"\S*/\S*")
_CROSSED = {Meaning.SAME: Status.SAME, Meaning.REGRESSION: Status.BROKEN}
_OVER_OUTPUTS: dict[str, Callable[[list[float]], float]] = {
    "max_error": max,
    "cosine": min,
    "top1_changed": sum,
    "top1_total": sum,
}


class Side(enum.StrEnum):
    OLD = "old"
    NEW = "new"


@dataclass
class Entry:
    check: Check
    #: The row that says most: the one that did not pass, or else the new environment's.
    row: Row
    #: None where the check does not exist, as with a test that only one side collects.
    old: Outcome | None
    new: Outcome | None
    status: Status
    cause: str | None = None
    #: For a file that crosses to the other environment, the one that saved it.
    saved_by: Side | None = None
    #: How the old environment fails, where the new one fails in another way.
    old_cause: str | None = None
    estimates: Estimates = field(default_factory=dict)
    culprits: list[str] = field(default_factory=list)

    @property
    def title(self) -> str:
        saved = f", saved by {self.saved_by}" if self.saved_by else ""
        return f"{self.row.label} ({self.row.route}{saved})"

    @property
    def outputs(self) -> dict[str, dict[str, float]]:
        """For each output, its distances from the old environment's."""
        found: dict[str, dict[str, float]] = {}
        for name, number in self.row.metrics.items():
            measure, _, output = name.partition("/")
            if output:
                found.setdefault(output, {})[measure] = number
        return found

    def take(self, estimates: Estimates) -> None:
        self.estimates = estimates
        if self.status is Status.SAME and self.grown:
            self.status = Status.LARGER if self.grown == [MEMORY] else Status.SLOWER

    @property
    def grown(self) -> list[str]:
        return [name for name, found in self.estimates.items() if found.shift is Shift.MORE]

    def distances(self) -> Mapping[str, Any]:
        """The worst of its outputs."""
        numbers: dict[str, list[float]] = {}
        for output in self.outputs.values():
            for name, number in output.items():
                numbers.setdefault(name, []).append(number)
        found = {}
        for name, combine in _OVER_OUTPUTS.items():
            found[name] = combine(numbers[name]) if name in numbers else None
        return found


def paired(checks: Mapping[CheckKey, Check], old: Trial, new: Trial) -> list[Entry]:
    """An entry for each check and item that either environment has a row for."""
    alive = {case_of(key.case) for key in old.passed | new.passed}
    # A file has a row of its own only while it fails to load.
    loading: set[tuple[CheckKey, str]] = set()
    for key in new.passed:
        loading.update((key.whole, name) for name in containers_of(item_of(key.case)))
    entries = []
    for pair in pair_up(old.by_check, new.by_check):
        before, after = old.by_subject.get(pair.key), new.by_subject.get(pair.key)
        present = [row for row in (after, before) if row]
        if not present:
            continue
        row = next((one for one in present if one.outcome != Outcome.PASS), present[0])
        status = _status(pair, present, is_case_alive=case_of(pair.key.case) in alive)
        if after is None and row.failed and (pair.key.whole, item_of(row.case)) in loading:
            status = Status.FIXED
        old_cause = None
        if status is Status.NEITHER and before and after and _fails_otherwise(pair, before, after):
            status, old_cause = Status.UNDECIDED, before.cause
        cause = shortfall(before, after) or (pair.stopped_by or row).cause
        if status is Status.UNDECIDED and not cause:
            cause = "only one environment has it"
        outcomes = (before.outcome if before else None, after.outcome if after else None)
        check = checks[pair.key.whole]
        entries.append(Entry(check, row, *outcomes, status, cause, old_cause=old_cause))
    return entries


def _fails_otherwise(pair: Pair, before: Row, after: Row) -> bool:
    """Code that was written for the new side may fail on the old, and so hide a break.

    An exporter that refuses a model in new words hides nothing.
    """
    if pair.meaning is not Meaning.CHANGED or after.route not in OWN_CODE:
        return False
    # Each side has its own environment and scratch folders.
    return _PATH.sub("", before.cause or "") != _PATH.sub("", after.cause or "")


def _status(pair: Pair, rows: Sequence[Row], *, is_case_alive: bool) -> Status:
    """What the table of pairs says, in a comparison's words."""
    if pair.after and lacks_second_opinion(pair.after):
        return Status.NEITHER
    if pair.meaning is Meaning.REGRESSION or pair.stopped_by:
        return Status.BROKEN
    if pair.is_worse or pair.meaning is Meaning.FLAKY:
        return Status.UNDECIDED
    if outcome_of(pair.after) == Outcome.PASS:
        if pair.before is None or pair.passed_before:
            return Status.SAME
        return Status.FIXED
    if pair.meaning is Meaning.NEW and pair.after and pair.after.failed:
        # It did not run before, so nothing says whether the upgrade is the cause.
        return Status.UNDECIDED
    if is_case_alive and all(map(_could_run, rows)):
        return Status.NEITHER
    return Status.UNDECIDED


def _could_run(row: Row) -> bool:
    """A test that skips itself hides nothing, and nor does a route behind one that fails."""
    if row.outcome == Outcome.NOT_RUN:
        return bool(item_of(row.case))
    if row.stage in BEFORE_RUNNING or row.outcome == Outcome.FLAKY:
        return False
    return has_verdict(row) or row.blocked_by is not None


def crossed(check: Check, row: Row, saved_by: Side | None) -> Entry:
    """For a check that passed in its maker, and has now run in the other environment."""
    status = _CROSSED.get(meaning(Outcome.PASS, row.outcome), Status.UNDECIDED)
    if row.outcome == Outcome.MISMATCH and not saved_by:
        status = Status.CHANGED
    if saved_by is Side.NEW:
        return Entry(check, row, row.outcome, Outcome.PASS, status, row.cause, saved_by)
    return Entry(check, row, Outcome.PASS, row.outcome, status, row.cause, saved_by)
