"""Does this version work with that one? An answer for each pair of values that some row had.

A check speaks for two axes if it ran in a cell that names both. It then does so wherever it had
the two versions, be it from the solver. Other checks only show that the two run side by side.
"""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from compatrix.model.keys import ENV, case_of
from compatrix.model.outcome import FAILURES, Outcome
from compatrix.model.words import counted, listed
from compatrix.publish.findings import Check, Findings, Place
from compatrix.publish.site.cards import Cards
from compatrix.publish.site.sums import GPU, device_of, failures, reason_among
from compatrix.publish.words import without_label
from compatrix.results.dependence import Versions, tried_in
from compatrix.results.variants import RUN_WITH

#: The sets of axes of the cells in which a check has a row.
_Families = frozenset[frozenset[str]]


class _Kind(NamedTuple):
    """Rows of one place that every question treats alike."""

    outcome: Outcome
    families: _Families
    is_install: bool
    is_for_gpu: bool
    #: The names on which a failure was seen not to depend.
    cleared: frozenset[str] = frozenset()
    #: Those with several versions among the places in which its check fails so.
    varied: frozenset[str] = frozenset()


@dataclass
class _Evidence:
    checks: Counter[str] = field(default_factory=Counter)
    installs: Counter[str] = field(default_factory=Counter)
    #: The checks that were not made for the pair, or whose failure depends on neither.
    others: Counter[str] = field(default_factory=Counter)
    unrelated: int = 0
    #: Likewise, of the failures among `installs`.
    unrelated_installs: int = 0
    #: For each of the two, the failures that its other versions have too.
    regardless: Counter[str] = field(default_factory=Counter)
    cases: set[str] = field(default_factory=set)
    #: Those of them on whose outputs cells disagree.
    disputed: set[str] = field(default_factory=set)
    lifted: set[bool] = field(default_factory=set)
    emulated: bool = False
    is_named: bool = False
    #: For a question about CUDA, whether the passes on a CPU are left out, or are counted.
    on_cpu_only: bool = False
    counts_cpu: bool = False


class Pairs:
    def __init__(self, findings: Findings, cards: Cards, axes: Iterable[str]) -> None:
        self._findings, self._axes = findings, [axis for axis in axes if axis != RUN_WITH]
        #: For each place, the axes that its cell or its maker names, and its version of any axis.
        self._named: dict[Place, frozenset[str]] = {}
        self._versions: dict[Place, Versions] = {}
        for place in findings.places:
            made_by = _made_by(place)
            self._named[place] = frozenset((*place.axes, *made_by))
            found = {axis: place.version_of(axis) or made_by.get(axis) for axis in axes}
            self._versions[place] = {axis: value for axis, value in found.items() if value}
        self._families = findings.places_by(self._named.__getitem__)
        self._families_of = functools.cache(self._families_among)
        self._varied = functools.cache(self._varied_among)
        alike: Counter[tuple[_Kind, int]] = Counter()
        ran: Counter[tuple[tuple[str, _Families], int]] = Counter()
        for check in findings.checks.values():
            if not check.measures:
                alike[self._kind(check, Outcome.PASS), check.passed] += 1
                ran[(case_of(check.case), self._families_of(check.present)), check.ran] += 1
        for finding in findings.wholes:
            for check, places in finding.checks.items():
                cleared = cards.wheres[finding][case_of(check.case) or ENV].cleared
                kind = self._kind(check, finding.kind.outcome, cleared, self._varied(places))
                alike[kind, places] += 1
        self._counts, self._cases = findings.spread(alike), findings.spread(ran)
        #: Each cell with each case on whose outputs it disagrees with another.
        self._disputed = {(row.cell, row.case) for row in findings.agreement.disagreeing()}

    def _kind(self, check: Check, outcome: Outcome, *names: frozenset[str]) -> _Kind:
        families = self._families_of(check.present)
        return _Kind(outcome, families, check.route == ENV, device_of(check) == GPU, *names)

    def _families_among(self, places: int) -> _Families:
        return frozenset(axes for axes, having in self._families.items() if having & places)

    def _varied_among(self, places: int) -> frozenset[str]:
        tried = tried_in(map(self._versions.__getitem__, self._findings.places_in(places)))
        return frozenset(name for name, values in tried.items() if len(values) > 1)

    def askable(self) -> list[tuple[str, list[str]]]:
        """The values of each axis, with those that only the solver or a maker chose."""
        return list(tried_in(self._versions.values()).items())

    def answers(self) -> list[object]:
        """The two axes with their values, a state, a sentence, notes, and the cases that ran."""
        answers: list[object] = []
        for one, other in itertools.combinations(self._axes, 2):
            by_values: dict[tuple[str, str], list[Place]] = defaultdict(list)
            for place, versions in self._versions.items():
                if one in versions and other in versions:
                    by_values[versions[one], versions[other]].append(place)
            for (first, second), places in by_values.items():
                asked = {one: first, other: second}
                found = self._evidence(asked, places)
                told = [*self._verdict(asked, found), _notes(found), sorted(found.cases)]
                answers.append([one, first, other, second, *told, found.is_named])
        return answers

    def _evidence(self, asked: dict[str, str], places: Sequence[Place]) -> _Evidence:
        found, names = _Evidence(), frozenset(asked)
        # A pass on a CPU is no answer about CUDA, but a failure there is told among all that ran.
        if asked.get("cuda", "cpu") != "cpu":
            on_cpu = set()
            for place in places:
                on_cpu |= {kind.outcome for kind in self._counts[place] if _is_on_cpu(place, kind)}
            found.counts_cpu = not on_cpu.isdisjoint(FAILURES)
            found.on_cpu_only = Outcome.PASS in on_cpu and not found.counts_cpu
        for place in places:
            found.is_named |= names <= self._named[place]
            for case, families in self._cases[place]:
                if case and _is_made_for(names, families):
                    found.cases.add(case)
                    if (place.cell, case) in self._disputed:
                        found.disputed.add(case)
            for kind, count in self._counts[place].items():
                if found.on_cpu_only and kind.outcome == Outcome.PASS and _is_on_cpu(place, kind):
                    continue
                if kind.is_install:
                    found.installs[kind.outcome] += count
                    if kind.outcome in FAILURES and names <= kind.cleared:
                        found.unrelated_installs += count
                elif not _is_made_for(names, kind.families):
                    found.others[kind.outcome] += count
                elif kind.outcome in FAILURES and names <= kind.cleared:
                    found.unrelated += count
                else:
                    found.checks[kind.outcome] += count
                    if kind.outcome == Outcome.PASS:
                        found.lifted.add(bool(place.lifted))
                        found.emulated |= place.emulated
                    elif kind.outcome in FAILURES:
                        for name in names & kind.varied:
                            found.regardless[name] += count
        return found

    def _verdict(self, asked: dict[str, str], found: _Evidence) -> tuple[str, str]:
        failed, passed = failures(found.checks), found.checks[Outcome.PASS]
        broken, refusal = failures(found.installs), self._findings.facts.refusal(asked)
        if found.on_cpu_only and not (failed or passed):
            return "gap", "Not known: nothing ran on a GPU"
        if broken and not passed and not found.others[Outcome.PASS]:
            return "fail", "No: it does not install or import"
        if failed and not passed:
            if failed == 1:
                return "fail", "No: its one check failed"
            return "fail", f"No: all {failed:,} checks that ran failed"
        if failed:
            return "fail", f"Partly: {failed:,} of the {failed + passed:,} checks that ran failed"
        if broken > found.unrelated_installs:
            cells = counted(found.installs.total(), "cell")
            return "fail", f"Partly: {broken:,} of its {cells} did not install or import"
        if refusal and found.is_named:
            return "refused", f"Not by default: the runtime refuses {refusal.words}"
        if passed:
            return _passing(found)
        if found.unrelated:
            return "gap", "Not known: its checks fail with other versions of both too"
        if found.others[Outcome.PASS]:
            return "partial", "They ran side by side, but no check made for this pair did"
        if found.installs[Outcome.PASS] and not failures(found.others):
            return "gap", "It installs, but no case ran"
        if failures(found.others):
            return "gap", "Not known: no check made for this pair ran"
        reason = reason_among(found.checks, found.installs)
        # The clash may be with a third package, so this says nothing against the pair itself.
        if reason == Outcome.CONFLICT:
            return "gap", "Not tried: declared pins forbid the cells with this pair"
        return "gap", f"Not known: nothing ran ({reason or Outcome.NOT_RUN})"


def _is_on_cpu(place: Place, kind: _Kind) -> bool:
    return not (place.gpu or kind.is_for_gpu)


@functools.lru_cache(maxsize=2**12)
def _is_made_for(names: frozenset[str], families: _Families) -> bool:
    return any(map(names.issubset, families))


def _made_by(place: Place) -> dict[str, str]:
    """The packages that its maker names and the cell lacks, such as the torch that exported."""
    names = (place.made_with.keys() & place.maker_packages.keys()) - place.packages.keys()
    return {name: without_label(place.maker_packages[name]) for name in names}


def _passing(found: _Evidence) -> tuple[str, str]:
    passed, total = found.checks[Outcome.PASS], found.checks.total() + found.unrelated
    text = "its one check passed" if passed == 1 else f"all {passed:,} checks passed"
    if passed < total:
        text = f"{passed:,} of {total:,} checks passed"
    if found.disputed:
        cases = listed(sorted(found.disputed), limit=None)
        return "refused", f"It runs, but cells disagree on the outputs of {cases}: {text}"
    if found.lifted == {True}:
        return "refused", f"Only against declared pins: {text}"
    if found.unrelated:
        return "partial", f"Yes, as far as it depends on these two: {text}"
    if passed < total or found.installs[Outcome.PASS] < found.installs.total():
        return "partial", f"Yes, as far as it ran: {passed:,} of {counted(total, 'check')}"
    return "pass", f"Yes: {text}"


def _notes(found: _Evidence) -> list[str]:
    notes = []
    for name, count in sorted(found.regardless.items()):
        notes.append(f"Other versions of {name} have {count:,} of these failures too.")
    if found.unrelated:
        checks = counted(found.unrelated, "more check")
        notes.append(f"{checks} failed, as with other versions of both.")
    if found.unrelated_installs:
        cells = counted(found.unrelated_installs, "cell")
        notes.append(f"{cells} did not install or import, as with other versions of both.")
    if found.counts_cpu:
        notes.append("Some fail on a CPU, so passes there are counted. They say nothing of a GPU.")
    if not found.is_named:
        notes.append("No cell asked for this pair: the solver chose it.")
    if True in found.lifted:
        notes.append("Declared pins were lifted to install some or all of its cells.")
    if found.emulated:
        notes.append("Some ran under emulation.")
    failed, passed = failures(found.others), found.others[Outcome.PASS]
    if failed or passed:
        notes.append(
            f"Checks that were not made for this pair ran with it too: {passed:,} passed and "
            f"{failed:,} failed. They were never run with the two varied, so they are not counted."
        )
    return notes
