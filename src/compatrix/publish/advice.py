"""In which versions a finding is, and the nearest in which its checks pass."""

import functools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from compatrix.model.axes import FIXED
from compatrix.model.keys import ENV
from compatrix.publish.findings import Check, Finding, Findings, Place, union
from compatrix.results.dependence import (
    MAKER,
    Versions,
    Way,
    deciding,
    differences,
    in_ranges,
    nearest,
    phrases,
    tried_in,
)
from compatrix.results.summary import version_order
from compatrix.results.variants import RUN_WITH

MAX_MOVES = 8
#: From more places than this, the few moves that are shown would each help hardly anyone.
MAX_STARTS = 500


class Where(NamedTuple):
    #: The names on which it depends.
    deciding: tuple[str, ...]
    #: Those on which it was seen not to: it is in several of their values, and none decides.
    cleared: frozenset[str]
    texts: tuple[str, ...]
    #: Whether cells with different axes had to speak each for themselves.
    is_split: bool = False


@dataclass
class Move:
    """A change of versions, after which checks that had the failure pass."""

    text: str
    #: The axes that change.
    names: tuple[str, ...]
    #: One of the checks, and where it passed.
    check: Check
    target: Place
    #: How many rows it cures, and in which places those are.
    count: int = 0
    starts: int = 0
    notes: list[str] = field(default_factory=list)


def axis_order(axis: str) -> tuple[bool, bool, bool, str]:
    """Packages first."""
    return axis == MAKER, axis in FIXED, axis != "torch", axis


class Adviser:
    """Made once `findings` has all its rows."""

    def __init__(self, findings: Findings) -> None:
        self._findings, self._facts = findings, findings.facts
        self._tried = tried_in(place.axes for place in findings.places)
        #: The places that have the same axes.
        self._families = findings.places_by(lambda place: frozenset(place.axes))
        #: For an axis and values of all the others, the places that have those.
        self._lines: dict[object, list[Place]] = defaultdict(list)
        for place in findings.places:
            for line in _lines_through(place):
                self._lines[line].append(place)
        self._along = functools.cache(self._places_along)
        self._where = functools.cache(self._where_in)
        self._versions = functools.lru_cache(maxsize=8)(self._versions_by_place)
        self._ways = functools.lru_cache(maxsize=2**14)(self._ways_from)

    def where(self, checks: Mapping[Check, int]) -> Where:
        """`checks` has the places in which each has the failure."""
        # A check that never runs, such as one that is skipped, is compared wherever it has a row.
        tried = [
            check.ran if places & check.ran else check.present for check, places in checks.items()
        ]
        return self._where(union(checks.values()), union(tried))

    def _where_in(self, failing: int, tried: int) -> Where:
        places = self._findings.places_in(failing)
        families = {frozenset(place.axes): None for place in places}
        names = []
        for name in sorted(set[str]().union(*families), key=axis_order):
            # One value everywhere decides nothing, and nor does a package that some rows lacked.
            is_constant = name in FIXED and len(self._tried[name]) == 1
            if not is_constant and all(place.version_of(name) for place in places):
                names.append(name)
        bad, spared = self._sides(names, failing, tried)
        if _have_one_in_common(bad, spared) and len(families) > 1:
            # What these cells share is also in one that is spared, so each sort speaks alone.
            own = [failing & self._families[family] for family in families]
            return _together([self._where(part, part | tried & ~failing) for part in own])
        if _have_one_in_common(bad, spared) and RUN_WITH in self._tried.keys() - names:
            names.append(RUN_WITH)
            bad, spared = self._sides(names, failing, tried)
        values, found = tried_in([*bad, *spared]), deciding(bad, spared)
        varied = {name for name, own in tried_in(bad).items() if len(own) > 1}
        decisive = tuple(name for name in names if name in found)
        texts = phrases(bad, decisive, values) if decisive else [self._undecided(names, values)]
        return Where(decisive, frozenset(varied - found), tuple(texts))

    def _sides(self, names: Sequence[str], failing: int, tried: int) -> list[list[Versions]]:
        """The versions with the failure, and those without it."""
        versions = self._versions(tuple(names))
        sides = []
        for places in map(self._findings.places_in, (failing, tried & ~failing)):
            sides.append([versions[place] for place in places if place in versions])
        return sides

    def _versions_by_place(self, names: Sequence[str]) -> dict[Place, Versions]:
        """Of the places that have all these names."""
        found: dict[Place, Versions] = {}
        for place in self._findings.places:
            versions = {name: _value(place, name) or "" for name in names}
            if all(versions.values()):
                found[place] = versions
        return found

    def _undecided(self, names: Sequence[str], values: Mapping[str, Sequence[str]]) -> str:
        ranges = []
        for name in names:
            if len(self._tried[name]) > 1 or not all(name in axes for axes in self._families):
                ranges.append(f"{name} {in_ranges(values[name], values[name])}")
        if any(len(own) > 1 for own in values.values()):
            return f"every version tried: {'; '.join(ranges)}"
        if ranges:
            return f"the only versions tried: {'; '.join(ranges)}"
        return "the only versions tried"

    def moves(self, finding: Finding) -> list[Move]:
        """The most widely useful first. A move that does not cure every row says which it does."""
        checks, failing = finding.checks, finding.places
        if failing.bit_count() > MAX_STARTS:
            return []
        alike: Counter[tuple[int, int]] = Counter()
        examples: dict[tuple[int, int], Check] = {}
        for check, places in checks.items():
            passed = check.passed
            if check.route == ENV:
                # An import that passes is no cure where the same fault strikes a little later.
                passed &= ~self._findings.places_with_root_of(finding)
            if passed:
                alike[places, passed] += 1
                examples.setdefault((places, passed), check)
        moves: dict[str, Move] = {}
        bad = tried_in(place.axes for place in self._findings.places_in(failing))
        decisive = functools.cache(lambda: self.where(checks).deciding)
        for (places, passed), count in alike.items():
            for place in self._findings.places_in(places):
                for way in self._ways(place, passed):
                    changes = dict(way.changes)
                    if all(value in bad.get(name, ()) for name, value in changes.items()):
                        # These versions fail too, so the cure may be one that the solver chose.
                        changes |= _chosen_otherwise(decisive(), place, way.target)
                    names = sorted(changes, key=axis_order)
                    text = " with ".join(f"{name} {changes[name]}" for name in names)
                    text = text.replace(f"{MAKER} ", f"a file {MAKER} ")
                    if RUN_WITH in way.target.axes.keys() - changes.keys():
                        text += f", {RUN_WITH} {way.target.axes[RUN_WITH]}"
                    move = moves.setdefault(
                        text, Move(text, tuple(names), examples[places, passed], way.target)
                    )
                    move.count += count
                    move.starts |= place.bit
        best = _ranked(list(moves.values()))[:MAX_MOVES]
        total = finding.count
        for move in best:
            if move.starts != failing:
                scope = self._where(move.starts, failing)
                if scope.deciding and not scope.is_split and RUN_WITH not in scope.deciding:
                    start = "from a file" if scope.deciding[0] == MAKER else "from"
                    move.notes.append(f"{start} {'; '.join(scope.texts)}")
            if move.count < total:
                move.notes.append(f"for {move.count:,} of {total:,} checks")
            if move.target.lifted:
                move.notes.append("against the packages' declared pins")
        return best

    def _ways_from(self, start: Place, passed: int) -> list[Way[Place]]:
        ways = self._ways_to(start, self._neighbours(start, passed) & passed)
        ways = ways or self._ways_to(start, self._families[frozenset(start.axes)] & passed)
        return nearest(start.axes, ways, self._tried)

    def _ways_to(self, start: Place, places: int) -> list[Way[Place]]:
        ways = []
        for place in self._findings.places_in(places):
            changes = {name: place.axes[name] for name in differences(start.axes, place.axes)}
            if changes and not self._is_refused(place):
                ways.append(Way(changes, bool(place.lifted), place))
        return ways

    def _is_refused(self, place: Place) -> bool:
        """By what was installed, as an axis may say only `1.20` or `latest`."""
        solved = {axis: place.packages.get(axis, value) for axis, value in place.axes.items()}
        return self._facts.refusal(solved) is not None

    def _neighbours(self, start: Place, passed: int) -> int:
        """Up and down each axis, the places as far as the first sound pass."""
        found = 0
        for name, others in _lines_through(start):
            values, places, sound = self._along(name, others)
            own = values.index(start.axes[name])
            for positions in (range(own + 1, len(values)), reversed(range(own))):
                for position in positions:
                    found |= places[position]
                    if places[position] & sound & passed:
                        break
        return found

    def _places_along(self, name: str, others: object) -> tuple[list[str], list[int], int]:
        """A line's values in order, the places at each, and those that no pin or fact rules out."""
        by_value: dict[str, int] = defaultdict(int)
        sound = 0
        for place in self._lines[name, others]:
            by_value[place.axes[name]] |= place.bit
            if not (place.lifted or self._is_refused(place)):
                sound |= place.bit
        values = sorted(by_value, key=version_order)
        return values, [by_value[value] for value in values], sound


def _have_one_in_common(bad: Sequence[Versions], spared: Sequence[Versions]) -> bool:
    failing = {tuple(versions.values()) for versions in bad}
    return any(tuple(versions.values()) in failing for versions in spared)


def _together(wheres: Sequence[Where]) -> Where:
    decisive, cleared, texts = set[str](), set[str](), list[str]()
    for where in wheres:
        decisive.update(where.deciding)
        cleared.update(where.cleared)
        texts += where.texts
    names = tuple(sorted(decisive, key=axis_order))
    return Where(names, frozenset(cleared - decisive), tuple(dict.fromkeys(texts)), is_split=True)


def _chosen_otherwise(names: Sequence[str], start: Place, target: Place) -> dict[str, str]:
    found = {}
    for name in names:
        version = target.version_of(name)
        if version and version != start.version_of(name):
            found[name] = version
    return found


def _ranked(moves: Sequence[Move]) -> list[Move]:
    """One that changes the same axes from the same places as a more useful one comes last."""
    first, last = [], []
    served: dict[tuple[str, ...], int] = defaultdict(int)
    for move in sorted(moves, key=lambda move: -move.count):
        if move.starts & ~served[move.names]:
            first.append(move)
        else:
            last.append(move)
        served[move.names] |= move.starts
    return first + last


def _lines_through(place: Place) -> list[tuple[str, object]]:
    values = frozenset(place.axes.items())
    return [(name, values - {(name, value)}) for name, value in values]


def _value(place: Place, name: str) -> str | None:
    return place.version_of(name) or ("no flags" if name == RUN_WITH else None)
