"""One line of a comparison: a check in the old and the new environment, and what that means."""

import enum
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from compatrix.answers.compare.intervals import Shift
from compatrix.answers.compare.timing import MEMORY, Estimates
from compatrix.answers.trials import Trial, ran_and_failed
from compatrix.model.check import Check
from compatrix.model.keys import CheckKey, case_of, item_of
from compatrix.model.outcome import Outcome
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
    ran = {case_of(key.case) for key in old.passed | new.passed}
    entries = []
    for key in dict.fromkeys([*old.by_subject, *new.by_subject]):
        before, after = old.by_subject.get(key), new.by_subject.get(key)
        present = [row for row in (after, before) if row]
        row = next((one for one in present if one.outcome != Outcome.PASS), present[0])
        status = _status(key, old, new, is_case_alive=case_of(key.case) in ran)
        failures = new.breaks([key]) or old.breaks([key])
        cause = failures[0].cause if failures and not row.failed else row.cause
        if status is Status.UNDECIDED and not cause:
            cause = (new if after is None else old).why() or "only one environment has it"
        outcomes = (before.outcome if before else None, after.outcome if after else None)
        entries.append(Entry(checks[key.whole], row, *outcomes, status, cause))
    return entries


def _status(key: CheckKey, old: Trial, new: Trial, *, is_case_alive: bool) -> Status:
    latest = new.by_subject.get(key)
    if latest and lacks_second_opinion(latest):
        return Status.NEITHER
    before, after = _works(key, old), _works(key, new)
    if before is None or after is None:
        rows = [trial.by_subject.get(key) for trial in (old, new)]
        # A test that is skipped in both, or that only the new one has and passes, hides nothing.
        if item_of(key.case) and all(row and row.outcome == Outcome.NOT_RUN for row in rows):
            return Status.NEITHER if is_case_alive else Status.UNDECIDED
        return Status.SAME if after and rows[0] is None else Status.UNDECIDED
    if before:
        return Status.SAME if after else Status.BROKEN
    if after:
        return Status.FIXED
    return Status.NEITHER if is_case_alive else Status.UNDECIDED


def _works(key: CheckKey, trial: Trial) -> bool | None:
    """None where it could not be run, or does not run the same way twice."""
    if key in trial.passed:
        return True
    row = trial.by_subject.get(key)
    if row is None and any(other.whole == key for other in trial.passed):
        # A case has a row beside those of its items only where it fails as a whole.
        return True
    failures = trial.breaks([key])
    if any(failure.outcome == Outcome.FLAKY for failure in failures):
        return None
    if failures or (row and row.outcome == Outcome.UNSUPPORTED):
        return False
    return None


def crossed(check: Check, row: Row, saved_by: Side | None) -> Entry:
    """For a check that passed in its maker, and has now run in the other environment."""
    status = Status.UNDECIDED
    if row.outcome == Outcome.PASS:
        status = Status.SAME
    elif row.outcome == Outcome.MISMATCH and not saved_by:
        status = Status.CHANGED
    elif ran_and_failed(row) and row.outcome != Outcome.FLAKY:
        status = Status.BROKEN
    if saved_by is Side.NEW:
        return Entry(check, row, row.outcome, Outcome.PASS, status, row.cause, saved_by)
    return Entry(check, row, Outcome.PASS, row.outcome, status, row.cause, saved_by)
