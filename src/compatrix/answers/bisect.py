"""In which release, or on which day, did it break or get fixed?"""

import datetime
import functools
from collections.abc import Mapping
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.answers.answer import Answer, Undecided
from compatrix.answers.ends import BothPass, FailApart, broken_checks, standard_between
from compatrix.answers.faults import recurring
from compatrix.answers.grading import Grade, flaws
from compatrix.answers.neighbours import in_its_time, second_chance
from compatrix.answers.releases import every_release, releases_in
from compatrix.answers.search import boundary
from compatrix.answers.session import Session
from compatrix.answers.trials import (
    Verdict,
    changes,
    changes_text,
    name_of,
    require_steady,
    stack_text,
)
from compatrix.errors import InputError
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.words import counted, listed

#: Nearly every real environment has it, and libraries such as sympy act differently if it is there.
_USUALLY_INSTALLED = "numpy"


class OtherCulprit(Undecided):
    """The failure comes with another package than the one that is searched."""


def bisect_releases(session: Session, base: Cell, name: str, good: str, bad: str) -> Answer:
    good_end, bad_end = _release(session, base, name, good), _release(session, base, name, bad)
    if good_end == bad_end:
        raise InputError(f"the ends do not differ: --good and --bad are both {name} {good_end}")
    low, high = sorted((good_end, bad_end))
    between = [one for one in releases_in(session, base, name) if low < Version(one) < high]
    labels = [str(low), *between, str(high)]

    def search(cell: Cell, *, timely: bool = False) -> Answer:
        cells = {label: cell.with_axes({name: axes.exact(label)}) for label in labels}
        return _Bisection(session, cells, name, broke=good_end < bad_end, timely=timely).answer()

    extra = _USUALLY_INSTALLED
    try:
        return search(base)
    except BothPass as error:
        if any(extra in trial.packages for trial in session.ran()):
            raise
        first_error: Undecided = error
        again = functools.partial(search, base.with_axes({extra: "auto"}))
        remark = f"It shows only where {extra} is installed too."
    except FailApart as error:
        first_error, again = error, functools.partial(search, base, timely=True)
        remark = (
            f"Each release ran among the packages of its time, as --good {good_end} fails today."
        )
    try:
        answer = again()
    except OtherCulprit:
        raise
    except InputError:
        raise first_error from None
    return replace(answer, sentence=f"{answer.sentence} {remark}")


def bisect_dates(session: Session, base: Cell, one: str, other: str) -> Answer:
    first, last = sorted(datetime.date.fromisoformat(text[:10]) for text in (one, other))
    if first == last:
        raise InputError(f"the ends do not differ: both dates are {first}")
    days = [str(first + datetime.timedelta(n)) for n in range((last - first).days + 1)]
    cells = {day: base.with_axes({"as-of": day}) for day in days}
    early, late = session.run([cells[days[0]], cells[days[-1]]])
    was_fixed = broken_checks(late, early) and not broken_checks(early, late)
    return _Bisection(session, cells, None, broke=not was_fixed).answer()


def _release(session: Session, base: Cell, name: str, value: str) -> Version:
    """1.2 is the release of that name if there is one, and else the newest 1.2.x."""
    known = [Version(r.version.public) for r in every_release(session, base, name)]
    if value not in axes.SYMBOLS:
        value = value.partition("+")[0]
        if value in map(str, known):
            return Version(value)
    specifier = axes.as_specifier(value)
    found = [Version(text) for text in releases_in(session, base, name, specifier)]
    if not found:
        # A yanked release or a pre-release may be an end, though never a step between.
        found = list(SpecifierSet(specifier).filter(known, prereleases=True))
    if not found:
        resolver = session.trials.runner.resolver
        resolver.versions.require_released([base.with_axes({name: value})])
        raise InputError(f"{base.axes['source']} has no {name} {value}")
    if value == "lowest":
        return found[0]
    return found[-1]


class _Bisection:
    """Cells in order of time, each under its label: a version of `package`, or else a day."""

    def __init__(
        self,
        session: Session,
        cells: Mapping[str, Cell],
        package: str | None,
        *,
        broke: bool,
        timely: bool = False,
    ) -> None:
        """`broke` says that the first is the good one. `timely` runs each in its own time."""
        self._session, self._cells, self._package = session, cells, package
        self._broke, self._timely = broke, timely
        #: Whether a release with a fault of its own is tried among the packages of its time.
        self._excuses = True
        self._labels = labels = list(cells)
        good, bad = (labels[0], labels[-1]) if broke else (labels[-1], labels[0])
        ends = [self._cell(good), self._cell(bad)]
        good_end, bad_end = session.run(ends)
        self._standard = standard_between(good_end, bad_end, (self._title(good), self._title(bad)))
        self._ends = dict(zip((good, bad), session.grade(ends, self._standard), strict=True))
        self._grades: dict[str, Grade] = {}
        self._bad_end, self._faults = bad, self._ends[bad].faults
        if timely and not recurring(self._faults, flaws(session.run([cells[bad]])[0]).faults):
            raise Undecided("in its own time, the bad end has another fault")

    def answer(self) -> Answer:
        try:
            return self._session.search(self._search)
        except OtherCulprit:
            if self._timely:
                raise
        # The good end passes among today's packages, so this one has a part in the fault.
        self._excuses = False
        return self._session.search(self._search)

    def _search(self) -> Answer:
        self._grades = dict(self._ends)
        low, high = boundary(len(self._labels), self._is_like_first)
        sides = [self._grades[self._labels[low]], self._grades[self._labels[high]]]
        self._session.confirm(sides)
        self._require_package_at_fault(*(sides if self._broke else reversed(sides)))
        return self._report(low, high)

    def _require_package_at_fault(self, good: Grade, bad: Grade) -> None:
        """Where the two ran as of different days, a neighbour may be what tells them apart."""
        name, cells = self._package, (good.trial.cell, bad.trial.cell)
        if not name or cells[0].axes.get("as-of") == cells[1].axes.get("as-of"):
            return
        cell = cells[1].with_axes({name: cells[0].axes[name]})
        if self._session.refusal(cell):
            return
        (control,) = self._session.grade([cell], self._standard)
        self._session.vouch([control])
        if recurring(bad.faults, control.faults):
            moved = changes_text(changes(good.trial.packages, control.trial.packages))
            raise OtherCulprit(
                f"{name} is not the cause: {good.trial.packages[name]} passes, and fails in the "
                f"same way with {moved}: {control.why}"
            )

    def _is_like_first(self, position: int) -> bool | None:
        label = self._labels[position]
        (found,) = self._session.grade([self._cell(label)], self._standard)
        if found.flaky:
            self._session.vouch([found])
        require_steady(found.flaky)
        if self._excuses and found.faults and not recurring(found.faults, self._faults):
            found = self._second_chance(found) or found
        self._grades[label] = found
        if found.verdict is Verdict.UNTESTED:
            return None
        return found.is_good == self._broke

    def _cell(self, label: str) -> Cell:
        cell = self._cells[label]
        if self._timely and self._package:
            return in_its_time(self._session, cell, self._package) or cell
        return cell

    def _second_chance(self, first: Grade) -> Grade | None:
        if self._timely or not self._package:
            return None
        return second_chance(self._session, first, self._package)

    def _title(self, label: str) -> str:
        if self._package is None:
            return f"the stack of {label}"
        return f"{self._session.trials.title(self._package)} {label}"

    def _report(self, low: int, high: int) -> Answer:
        package, labels, broke = self._package, self._labels, self._broke
        grades, inferred = {}, []
        for label in labels:
            if label in self._grades:
                grades[label] = self._grades[label]
            else:
                inferred.append(label)
        before, after = labels[low], labels[high]
        good, bad = (before, after) if broke else (after, before)
        failure = (recurring(grades[bad].faults, self._faults) or grades[bad].faults)[0].rows[0]
        moved = changes(grades[before].trial.packages, grades[after].trial.packages)
        moved.pop(package or "", None)
        if not package and not moved:
            raise Undecided(f"{before} and {after} have the same packages, yet differ; try --fresh")

        what = name_of(failure) if failure.case else "The import"
        at_first, later = ("passes", "fails") if broke else ("fails", "passes")
        # The brackets speak for both sides, so they leave out whatever moved.
        shared = stack_text(grades[bad].trial, [package or "", *moved])
        sentence = (
            f"{what} {at_first} with {self._title(before)} and {later} with "
            f"{after if package else self._title(after)} ({shared}): {failure.cause}."
        )
        if high - low > 1:
            gap, event = listed(labels[low + 1 : high]), "break" if broke else "fix"
            sentence += f" {gap} could not be tested, so the {event} may be there."
        if moved:
            sentence += f" {'Also changed' if package else 'What changed'}: {changes_text(moved)}."
        excuse = self._second_chance(grades[bad])
        if excuse:
            self._session.vouch([excuse])
            older = changes_text(changes(grades[bad].trial.packages, excuse.trial.packages))
            sentence += f" {bad} is not at fault alone, as it passes with {older}."

        lines = _table(grades)
        ran = counted(self._session.environments, "environment")
        lines.append(f"Ran {ran}; confirmed {before} and {after} anew.")
        if inferred:
            rest = counted(len(inferred), "other release" if package else "other day")
            lines.append(f"Not run: {rest}, taken to be like their neighbours.")
        lines += self._other_faults(bad)
        fields = {
            "package": package,
            "last_good" if broke else "last_bad": before,
            "first_bad" if broke else "first_good": after,
            "skipped": _having(grades, Verdict.UNTESTED),
            "good": _having(grades, Verdict.GOOD),
            "bad": _having(grades, Verdict.BAD),
            "inferred": inferred,
            "confirmed": [before, after],
            "cause": failure.cause,
            "changed": moved,
            "cells": {"good": grades[good].trial.cell.id, "bad": grades[bad].trial.cell.id},
        }
        return Answer(fields, lines, sentence)

    def _other_faults(self, label: str) -> list[str]:
        """The bad end's errors that this boundary does not explain."""
        explained = recurring(self._faults, self._grades[label].faults)
        others = [fault for fault in self._faults if fault not in explained]
        if not others:
            return []
        texts = listed([fault.text for fault in others], 3)
        return [
            f"{self._bad_end} fails in a way that {label} does not, so bisect that too: {texts}"
        ]


def _having(grades: Mapping[str, Grade], verdict: Verdict) -> list[str]:
    return [label for label, found in grades.items() if found.verdict is verdict]


def _table(grades: Mapping[str, Grade]) -> list[str]:
    width, lines = max(map(len, grades)), []
    for label, found in grades.items():
        word = "skipped" if found.verdict is Verdict.UNTESTED else found.verdict
        day = found.trial.cell.axes.get("as-of", label)
        when = "" if day == label or not found.is_good else f"as of {day}"
        lines.append(f"{label:{width}}  {word:7}  {found.why or when}")
    return lines
