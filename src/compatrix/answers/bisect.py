"""In which release, or on which day, did it break or get fixed?"""

import datetime
from collections.abc import Mapping
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.answers.answer import Answer, Undecided, counted, listed
from compatrix.answers.releases import every_release, releases_in, spellings, with_values
from compatrix.answers.search import boundary
from compatrix.answers.trials import (
    BothPass,
    Trial,
    Trials,
    Verdict,
    change_text,
    changes,
    differing,
    name_of,
    stack_text,
)
from compatrix.errors import InputError
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.keys import CheckKey
from compatrix.results.summary import cause_signature

#: Nearly every real environment has it, and libraries such as sympy act differently if it is there.
_USUALLY_INSTALLED = "numpy"


def bisect_releases(trials: Trials, base: Cell, name: str, good: str, bad: str) -> Answer:
    good_end, bad_end = _release(trials, base, name, good), _release(trials, base, name, bad)
    if good_end == bad_end:
        raise InputError(f"the ends do not differ: --good and --bad are both {name} {good_end}")
    low, high = sorted((good_end, bad_end))
    between = [v for v in releases_in(trials.runner, base, name) if low < Version(v) < high]
    spelt = spellings(trials.runner, base, name)

    def search_in(cell: Cell) -> _Bisection:
        cells = {}
        for value in (axes.exact(low), *between, axes.exact(high)):
            cells[spelt.get(value, value)] = with_values(cell, {name: value})
        return _Bisection(trials, cells, name)

    search = search_in(base)
    try:
        return search.answer(broke=good_end < bad_end)
    except BothPass as both_pass:
        extra = _USUALLY_INSTALLED
        if any(extra in trial.packages for trial in search.tried.values()):
            raise
        try:
            answer = search_in(with_values(base, {extra: "auto"})).answer(broke=good_end < bad_end)
        except InputError:
            raise both_pass from None
    sentence = f"{answer.sentence} It shows only where {extra} is installed too."
    return replace(answer, sentence=sentence)


def bisect_dates(trials: Trials, base: Cell, one: str, other: str) -> Answer:
    first, last = sorted(datetime.date.fromisoformat(text[:10]) for text in (one, other))
    if first == last:
        raise InputError(f"the ends do not differ: both dates are {first}")
    days = [str(first + datetime.timedelta(n)) for n in range((last - first).days + 1)]
    search = _Bisection(trials, {day: with_values(base, {"as-of": day}) for day in days}, None)
    early, late = search.run(days[0]), search.run(days[-1])
    was_fixed = bool(early.breaks(late.passed)) and not late.breaks(early.passed)
    return search.answer(broke=not was_fixed)


def _release(trials: Trials, base: Cell, name: str, value: str) -> Version:
    """1.2 is the release of that name if there is one, and else the newest 1.2.x."""
    known = [Version(r.version.public) for r in every_release(trials.runner, base, name)]
    if value not in axes.SYMBOLS:
        value = value.partition("+")[0]
        if value in map(str, known):
            return Version(value)
    specifier = axes.as_specifier(value)
    found = [Version(text) for text in releases_in(trials.runner, base, name, specifier)]
    if not found:
        # A yanked release or a pre-release may be an end, though never a step between.
        found = [version for version in known if SpecifierSet(specifier).contains(version, True)]
    if not found:
        trials.runner.resolver.versions.require_released([with_values(base, {name: value})])
        raise InputError(f"{base.axes['source']} has no {name} {value}")
    return found[0] if value == "lowest" else found[-1]


class _Bisection:
    """Cells in order of time, each under its label: a version of `package`, or else a day."""

    def __init__(self, trials: Trials, cells: Mapping[str, Cell], package: str | None) -> None:
        self._trials, self._cells, self._package = trials, cells, package
        self._labels = list(cells)
        self._subjects: list[CheckKey] = []
        self.tried: dict[str, Trial] = {}

    def run(self, label: str) -> Trial:
        if label not in self.tried:
            self.tried[label] = self._trials.run(self._cells[label])
        return self.tried[label]

    def answer(self, *, broke: bool) -> Answer:
        """`broke` says that the first cell is the good one."""
        labels = self._labels
        good_end, bad_end = (labels[0], labels[-1]) if broke else (labels[-1], labels[0])
        titles = (self._title(good_end), self._title(bad_end))
        self._subjects = sorted(differing(self.run(good_end), self.run(bad_end), titles))
        self._trials.narrow(self._subjects)

        def is_like_first(position: int) -> bool | None:
            verdict = self.run(labels[position]).verdict(self._subjects)
            if verdict == Verdict.UNTESTED:
                return None
            return (verdict == Verdict.GOOD) == broke

        low, high = boundary(len(labels), is_like_first)
        self._trials.confirm([self.run(labels[low]), self.run(labels[high])], self._subjects)
        return self._report(low, high, broke=broke)

    def _title(self, label: str) -> str:
        if self._package is None:
            return f"the stack of {label}"
        return f"{self._trials.title(self._package)} {label}"

    def _report(self, low: int, high: int, *, broke: bool) -> Answer:
        package, labels, tried = self._package, self._labels, self.tried
        before, after = labels[low], labels[high]
        good, bad = (before, after) if broke else (after, before)
        failure = tried[bad].breaks(self._subjects)[0]
        moved = changes(tried[before].packages, tried[after].packages)
        moved.pop(package or "", None)
        if not package and not moved:
            raise Undecided(f"{before} and {after} have the same packages, yet differ; try --fresh")
        verdicts = {
            label: tried[label].verdict(self._subjects) for label in labels if label in tried
        }
        inferred = [label for label in labels if label not in tried]

        lines = self._table(verdicts)
        ran = counted(len(verdicts), "environment")
        lines.append(f"Ran {ran}; confirmed {before} and {after} anew.")
        if inferred:
            rest = counted(len(inferred), "other release" if package else "other day")
            lines.append(f"Not run: {rest}, taken to be like their neighbours.")
        bad_end = labels[-1] if broke else labels[0]
        original = tried[bad_end].breaks(self._subjects)[0]
        if cause_signature(original.cause) != cause_signature(failure.cause):
            lines.append(
                f"{bad} fails in another way than {bad_end} does, so there may be two faults."
            )

        what = name_of(failure) if failure.case else "The import"
        at_first, later = ("passes", "fails") if broke else ("fails", "passes")
        # The brackets speak for both sides, so they leave out whatever moved.
        shared = stack_text(tried[bad], [package or "", *moved])
        sentence = (
            f"{what} {at_first} with {self._title(before)} and {later} with "
            f"{after if package else self._title(after)} ({shared}): {failure.cause}."
        )
        if high - low > 1:
            gap, event = listed(labels[low + 1 : high]), "break" if broke else "fix"
            sentence += f" {gap} could not be tested, so the {event} may be there."
        if moved:
            texts = listed(change_text(name, pair) for name, pair in moved.items())
            sentence += f" {'Also changed' if package else 'What changed'}: {texts}."
        fields = {
            "package": package,
            "last_good" if broke else "last_bad": before,
            "first_bad" if broke else "first_good": after,
            "skipped": [label for label in verdicts if verdicts[label] == Verdict.UNTESTED],
            "good": [label for label in verdicts if verdicts[label] == Verdict.GOOD],
            "bad": [label for label in verdicts if verdicts[label] == Verdict.BAD],
            "inferred": inferred,
            "confirmed": [before, after],
            "cause": failure.cause,
            "changed": moved,
            "cells": {"good": self._cells[good].id, "bad": self._cells[bad].id},
        }
        return Answer(fields, lines, sentence)

    def _table(self, verdicts: Mapping[str, Verdict]) -> list[str]:
        width, lines = max(map(len, verdicts)), []
        for label, verdict in verdicts.items():
            word = "skipped" if verdict == Verdict.UNTESTED else verdict
            reason = "" if verdict == Verdict.GOOD else self.tried[label].why(self._subjects)
            lines.append(f"{label:{width}}  {word:7}  {reason}")
        return lines
