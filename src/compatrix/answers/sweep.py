"""Every release in a range, run in each of some cells."""

import itertools
from collections.abc import Sequence

from packaging.version import Version

from compatrix.answers.releases import every_release, releases_in, spellings, with_values
from compatrix.answers.trials import (
    Trial,
    Trials,
    Verdict,
    require_same,
    require_steady,
    why_not,
)
from compatrix.errors import InputError
from compatrix.model.cell import Cell
from compatrix.model.keys import CheckKey, item_of
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.sources.protocol import Refused


class Column:
    """The trials of one cell, by the version of the package that varies."""

    def __init__(self, base: Cell, trials: dict[str, Trial]) -> None:
        self.base, self.trials = base, trials
        #: What ran on some release has to run on any release that is to be called good.
        self._expected: set[CheckKey] = set()
        for trial in trials.values():
            for key in (*trial.passed, *(row.check for row in trial.failures)):
                # Not so pytest's tests, which skip themselves on releases that they are not for.
                if not item_of(key.case):
                    self._expected.add(key)

    def verdict(self, trial: Trial) -> Verdict:
        require_steady(trial.failures)
        if trial.failures:
            return Verdict.BAD
        return Verdict.UNTESTED if self.gaps(trial) else Verdict.GOOD

    def gaps(self, trial: Trial) -> list[Row]:
        """The rows that keep a release with no failure from being good."""
        gaps = []
        for row in trial.rows:
            if row.outcome == Outcome.PASS:
                continue
            went_wrong = row.failed or row.outcome in (Outcome.ERROR, Outcome.BLOCKED)
            if went_wrong or row.case is None or row.check in self._expected or not trial.passed:
                gaps.append(row)
        return gaps


class Sweep:
    """A release is good only if it is good in every one of the cells that can be installed."""

    def __init__(self, trials: Trials, bases: Sequence[Cell], name: str, wanted: str) -> None:
        self._trials, self.name = trials, name
        values = _values(trials, bases, name, wanted)
        #: Oldest first, as the index spells them.
        self.versions = list(values)
        cells = [with_values(base, {name: value}) for base in bases for value in values.values()]
        ran = {trial.cell: trial for trial in trials.run_all(cells)}
        self.has_errors = any(row.outcome == Outcome.ERROR for t in ran.values() for row in t.rows)
        self.columns: list[Column] = []
        #: The cells in which no release installs, whether in the range or not.
        self.left_out: list[Cell] = []
        for base in bases:
            own = {text: ran[with_values(base, {name: value})] for text, value in values.items()}
            self.columns.append(Column(base, own))
        hopeless = [column for column in self.columns if self._never_installs(column)]
        if len(hopeless) < len(self.columns):
            self.left_out = [column.base for column in hopeless]
            self.columns = [column for column in self.columns if column not in hopeless]
        self.verdicts: dict[str, Verdict] = {}
        for version in self.versions:
            each = [column.verdict(column.trials[version]) for column in self.columns]
            self.verdicts[version] = min(each, key=list(Verdict).index)

    def having(self, *verdicts: Verdict) -> list[str]:
        return [version for version in self.versions if self.verdicts[version] in verdicts]

    def rows(self, version: str) -> list[Row]:
        return [row for column in self.columns for row in column.trials[version].rows]

    def failures(self, version: str) -> list[Row]:
        return [row for column in self.columns for row in column.trials[version].failures]

    def why_untested(self, version: str) -> str:
        gaps = [row for column in self.columns for row in column.gaps(column.trials[version])]
        return why_not(gaps[0])

    def confirm(self) -> list[str]:
        """Run both sides of each boundary again, and the two outermost good releases."""
        tested, good = self.having(Verdict.GOOD, Verdict.BAD), self.having(Verdict.GOOD)
        wanted = {*good[:1], *good[-1:]}
        for older, newer in itertools.pairwise(tested):
            if self.verdicts[older] != self.verdicts[newer]:
                wanted |= {older, newer}
        chosen = [version for version in tested if version in wanted]
        for column in self.columns:
            earlier = [column.trials[version] for version in chosen]
            again = self._trials.run_all([trial.cell for trial in earlier], anew=True)
            for first, second in zip(earlier, again, strict=True):
                second.require_no_fault()
                require_same(column.verdict(first), column.verdict(second), first, second)
        return chosen

    def _never_installs(self, column: Column) -> bool:
        for trial in column.trials.values():
            outcomes = {row.outcome for row in trial.rows if row.case is None}
            if not outcomes & {Outcome.CONFLICT, Outcome.UNAVAILABLE}:
                return False
        # If it installs with a release outside the range, the range is the reason.
        try:
            self._trials.lock(with_values(column.base, {self.name: "auto"}))
        except Refused:
            return True
        return False


def _values(trials: Trials, bases: Sequence[Cell], name: str, wanted: str) -> dict[str, str]:
    """The axis value of each release in range."""
    spelt: dict[str, str] = {}
    values: set[str] = set()
    for base in bases:
        spelt |= spellings(trials.runner, base, name)
        values.update(releases_in(trials.runner, base, name, wanted))
    if not values:
        newest = every_release(trials.runner, bases[0], name)[-1].version
        raise InputError(f"--range: no release of {name} is in {wanted!r}; the newest is {newest}")
    return {spelt[value]: value for value in sorted(values, key=Version)}
