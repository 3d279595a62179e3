"""Every release of a package in a range, run and graded in each of some cells."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from packaging.version import Version

from compatrix.answers.grading import Grade, Standard, best
from compatrix.answers.neighbours import second_chance
from compatrix.answers.releases import every_release, releases_in
from compatrix.answers.session import Session
from compatrix.answers.trials import (
    Trial,
    Verdict,
    changes,
    changes_text,
    require_steady,
)
from compatrix.errors import InputError
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.names import requirement_name
from compatrix.model.row import Row


@dataclass
class Column:
    """One cell, by the version of the package that varies."""

    base: Cell
    trials: dict[str, Trial]
    grades: dict[str, Grade] = field(default_factory=dict)
    #: For a release that fails only beside newer packages, what it passes with.
    excuses: dict[str, str] = field(default_factory=dict)

    def verdict(self, version: str) -> Verdict:
        if version in self.excuses:
            return Verdict.UNTESTED
        return self.grades[version].verdict


class Grid:
    """Every release in a range, graded in each of some cells.

    A release is good only if it is good in every one of the cells that can be installed.
    """

    def __init__(self, session: Session, bases: Sequence[Cell], name: str, wanted: str) -> None:
        self._session, self.name = session, name
        self.versions = _in_range(session, bases, name, wanted)
        cells = []
        for base in bases:
            cells += [base.with_axes({name: axes.exact(version)}) for version in self.versions]
        ran = session.run(cells, keep_going=True)
        self.has_errors = any(trial.errors for trial in ran)
        self.columns: list[Column] = []
        for start, base in zip(range(0, len(ran), len(self.versions)), bases, strict=True):
            self.columns.append(Column(base, dict(zip(self.versions, ran[start:], strict=False))))
        usable = [column for column in self.columns if not self._never_installs(column)]
        self.columns = usable or self.columns
        #: The cells in which no release installs, whether in the range or not.
        self.left_out = [base for base in bases if all(c.base != base for c in self.columns)]
        for column in self.columns:
            self._grade(column)
        self.verdicts: dict[str, Verdict] = {}
        for version in self.versions:
            each = [column.verdict(version) for column in self.columns]
            self.verdicts[version] = min(each, key=list(Verdict).index)
        self.good, self.bad = self.having(Verdict.GOOD), self.having(Verdict.BAD)
        self.untested = self.having(Verdict.UNTESTED)

    def having(self, *verdicts: Verdict) -> list[str]:
        return [version for version in self.versions if self.verdicts[version] in verdicts]

    def rows(self, *versions: str) -> list[Row]:
        rows: list[Row] = []
        for version in versions:
            for column in self.columns:
                rows += column.trials[version].rows
        return rows

    def failures(self, version: str) -> list[Row]:
        failures = []
        for column in self.columns:
            if column.verdict(version) is Verdict.BAD:
                failures += column.grades[version].failures
        return failures

    def why(self, version: str) -> str:
        """Why a release is not good; empty if it is."""
        column = next(c for c in self.columns if c.verdict(version) is self.verdicts[version])
        return column.excuses.get(version) or column.grades[version].why

    def confirm(self) -> list[str]:
        """Run both sides of each boundary again, and the two outermost good releases."""
        tested = self.having(Verdict.GOOD, Verdict.BAD)
        wanted = {*self.good[:1], *self.good[-1:]}
        for older, newer in itertools.pairwise(tested):
            if self.verdicts[older] != self.verdicts[newer]:
                wanted |= {older, newer}
        chosen, grades = sorted(wanted, key=Version), []
        for column in self.columns:
            grades += [column.grades[version] for version in chosen]
        self._session.confirm(grades)
        return chosen

    def _grade(self, column: Column) -> None:
        """Nothing may fail, and all has to pass that passes on the release that does best."""
        reference = best(reversed(column.trials.values()))
        standard = Standard(reference, faultless=True, about=frozenset({self.name}))
        cells = [trial.cell for trial in column.trials.values()]
        grades = self._session.grade(cells, standard, keep_going=True)
        column.grades = dict(zip(self.versions, grades, strict=True))
        has_newer_good = False
        for version, found in reversed(column.grades.items()):
            require_steady(found.flaky)
            has_newer_good = has_newer_good or found.is_good
            if found.faults and has_newer_good:
                self._excuse(column, version)

    def _excuse(self, column: Column, version: str) -> None:
        """The packages that the user named are the question, so only the others may be older."""
        first = column.grades[version]
        today, held = first.trial.packages, {}
        for name in (*column.base.pins, *map(requirement_name, self._session.matrix.packages)):
            if name in today and name != self.name:
                held[name] = axes.exact(today[name])
        trial = replace(first.trial, cell=first.trial.cell.with_axes(held))
        second = second_chance(self._session, replace(first, trial=trial), self.name)
        if second:
            texts = changes_text(changes(today, second.trial.packages), 4)
            day = second.trial.cell.axes["as-of"]
            column.excuses[version] = f"it passes only as of {day} ({texts}); today, {first.why}"

    def _never_installs(self, column: Column) -> bool:
        if not all(trial.refusal for trial in column.trials.values()):
            return False
        # If it installs with a release outside the range, the range is the reason.
        return bool(self._session.refusal(column.base.with_axes({self.name: "auto"})))


def _in_range(session: Session, bases: Sequence[Cell], name: str, wanted: str) -> list[str]:
    """The releases that any of the cells' sources has, oldest first."""
    found: dict[Version, str] = {}
    for base in bases:
        found |= {Version(one): one for one in releases_in(session, base, name, wanted)}
    if not found:
        newest = every_release(session, bases[0], name)[-1].version
        raise InputError(f"--range: no release of {name} is in {wanted!r}; the newest is {newest}")
    return [found[version] for version in sorted(found)]
