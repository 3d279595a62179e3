"""The sweep: each dependent on the old and the new, then where each break begins."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from packaging.version import Version

from compatrix.answers.downstream.boundary import Boundary, find_boundary
from compatrix.answers.downstream.change import Change
from compatrix.answers.downstream.dependents import Dependent, cloned
from compatrix.answers.downstream.evidence import KINDS, TimeLimits, kind_of
from compatrix.answers.downstream.examining import Break, Examined, examine
from compatrix.answers.downstream.pairing import Pairing
from compatrix.answers.downstream.trials import SweepTrials
from compatrix.answers.faults import Fault, bare, recurring
from compatrix.answers.session import Session
from compatrix.errors import InputError, MachineError
from compatrix.results.sweeps import Cause, Entry, Status
from compatrix.sources.protocol import Refused
from compatrix.system.threads import side_by_side

#: A dependent is given up on after this many releases in a row that do not install here.
_MAX_UNINSTALLABLE = 8
#: And after this many that are excluded.
_MAX_EXCLUDED = 30
_Release = tuple[str, Version]
_T = TypeVar("_T")
_R = TypeVar("_R")


@dataclass(frozen=True)
class Depth:
    """How much of each dependent is run."""

    kinds: Sequence[str] = KINDS
    #: The newest this many, and older ones for as long as they are broken.
    releases: int = 5
    limits: TimeLimits = field(default_factory=TimeLimits)
    #: In seconds.
    budget: float | None = None


@dataclass(frozen=True)
class Findings:
    entries: list[Entry]
    causes: list[Cause]
    breaks: list[Break]
    boundaries: list[Boundary]
    is_cut_short: bool
    has_machine_fault: bool


def sweep(
    trials: SweepTrials, change: Change, dependents: Sequence[Dependent], depth: Depth
) -> Findings:
    return _Sweep(trials, change, depth).run(dependents)


class _Sweep:
    def __init__(self, trials: SweepTrials, change: Change, depth: Depth) -> None:
        self._trials, self._change, self._depth = trials, change, depth
        self._deadline = None if depth.budget is None else time.monotonic() + depth.budget
        self._share = 1
        self._is_cut_short = False

    def run(self, dependents: Sequence[Dependent]) -> Findings:
        examined = self._examine_all(dependents)
        # Kept from a culprit's release, the solver takes a newer or an older one.
        asked = {one.entry.name for one in examined}
        culprits: dict[str, str] = {}
        for found in _breaks(examined):
            if found.name not in asked:
                newest = culprits.get(found.name, found.version)
                culprits[found.name] = max(newest, found.version, key=Version)
        further = []
        for name, version in culprits.items():
            further += self._around(name, version)
        examined += self._examine_all(further)

        _clear_innocents(examined)
        by_release = {}
        for boundary in self._each(self._boundary, _one_for_each_release(_breaks(examined))):
            by_release[_release_of(boundary.found)] = boundary
        broken = [one for one in examined if one.breaks]
        for earlier in self._each(lambda one: self._earlier_breaks(one, by_release), broken):
            for boundary in earlier:
                _tighten(by_release, boundary)
        boundaries = list(by_release.values())
        entries = [one.entry for one in examined]
        for boundary in boundaries:
            _record(boundary, entries)
        is_cut_short = self._is_cut_short or any(one.is_cut_short for one in examined)
        has_fault = any(one.is_machine_fault for one in examined)
        return Findings(
            entries, _causes(examined), _breaks(examined), boundaries, is_cut_short, has_fault
        )

    def _around(self, name: str, version: str) -> list[Dependent]:
        """Its newest releases, and its releases from this one down."""
        releases = Dependent(name).releases(Session(self._trials), self._change.base)
        newer = tuple(one for one in releases if Version(one) > Version(version))
        older = tuple(one for one in releases if Version(one) < Version(version))
        down = Dependent(name, (version, *older))
        return [Dependent(name, newer[: self._depth.releases]), down] if newer else [down]

    def _examine_all(self, dependents: Sequence[Dependent]) -> list[Examined]:
        """Under a budget, every dependent gets its cheapest evidence before any gets more."""
        depth = self._depth
        first: list[list[Examined]] = [[] for _ in dependents]
        if depth.budget is not None and (len(depth.kinds) > 1 or depth.releases > 1):
            quick = replace(depth, kinds=depth.kinds[:1], releases=1)
            first = self._each(lambda one: self._releases(one, quick), dependents)
        found = []
        thorough = self._each(lambda one: self._releases(one, depth), dependents)
        for earlier, later in zip(first, thorough, strict=True):
            is_unreached = later[0].is_cut_short and not later[0].entry.evidence
            self._is_cut_short |= is_unreached
            found += earlier if earlier and is_unreached else later
        return found

    def _releases(self, dependent: Dependent, depth: Depth) -> list[Examined]:
        """The newest gets all of the evidence. An older one gets what broke a newer one."""
        if self._remaining() == 0:
            entry = Entry(name=dependent.name, version="", status=Status.UNDECIDED)
            entry.cause = "the time ran out"
            return [Examined(entry, is_cut_short=True)]
        try:
            dependent = self._built(dependent)
            versions = dependent.releases(Session(self._trials), self._change.base)
        except (Refused, MachineError, InputError) as error:
            entry = Entry(name=dependent.name, version="", status=Status.UNDECIDED)
            entry.cause = f"it does not install: {error}"
            return [Examined(entry, is_machine_fault=isinstance(error, MachineError))]
        found: list[Examined] = []
        uninstallable: list[Examined] = []
        kinds = depth.kinds
        for version in versions:
            with self._pairing(self._change, dependent, version) as pairing:
                one = examine(pairing, kinds, depth.limits)
            if not one.is_installable:
                uninstallable.append(one)
                if len(uninstallable) == _MAX_UNINSTALLABLE:
                    break
                continue
            if one.is_cut_short and found and not one.entry.evidence:
                self._is_cut_short = True
                break
            found.append(one)
            self._report(one.entry)
            is_broken = one.entry.status is Status.BROKEN
            if one.entry.evidence:
                last = depth.kinds.index(one.entry.evidence) if is_broken else 0
                kinds = depth.kinds[: last + 1]
            if _is_enough([one.entry for one in found], depth.releases):
                break
        return found or uninstallable[:1]

    def _built(self, dependent: Dependent) -> Dependent:
        """A folder or a repository, with the name and the version of what it builds."""
        if dependent.git:
            dependent = cloned(dependent)
        if dependent.project is None:
            return dependent
        name, version = self._trials.built(dependent.project, self._change.base.axes["python"])
        return replace(dependent, name=name, versions=(version,))

    def _earlier_breaks(self, one: Examined, known: Mapping[_Release, Boundary]) -> list[Boundary]:
        """Give the last release inside the bounds all of the evidence, as one error hides another.

        Returns where each further error begins.
        """
        first, found = one.breaks[0], list[Boundary]()
        latest = [known[_release_of(each)] for each in one.breaks]
        ladder = self._change.between(first.old.release)
        while latest:
            inside = [step for step in ladder if all(each.admits(step) for each in latest)]
            if not inside:
                break
            ladder, change = inside[:-1], replace(self._change, new=self._change.at(inside[-1]))
            with self._pairing(change, first.dependent, first.dependent_version) as pairing:
                again = examine(pairing, self._depth.kinds, self._depth.limits)
            title = f"{change.name} {change.new.version}"
            if again.breaks:
                one.entry.notes.append(f"{title} breaks it in another way: {again.entry.cause}")
            elif again.is_cut_short:
                self._is_cut_short = True
                one.entry.notes.append("an earlier release may break it too, as the time ran out.")
            elif again.entry.status is Status.UNDECIDED:
                one.entry.notes.append(f"with {title} it is undecided: {again.entry.cause}")
            latest = [self._boundary(each, change) for each in again.breaks]
            found += latest
        return found

    def _boundary(self, found: Break, earlier: Change | None = None) -> Boundary:
        """`earlier` ends at a release before the new one."""
        change = earlier or self._change
        with self._pairing(change, found.dependent, found.dependent_version) as pairing:
            boundary = find_boundary(pairing, found, may_be_mended=earlier is None)
        self._trials.listener.step(
            f"{found.name} {found.version} passes on {change.name} {boundary.last_good}, "
            f"and fails on {boundary.first_bad if boundary.can_be_bounded else change.new_from}"
        )
        self._is_cut_short |= bool(boundary.obstacle) and self._remaining() == 0
        return boundary

    @contextlib.contextmanager
    def _pairing(self, change: Change, dependent: Dependent, version: str) -> Iterator[Pairing]:
        with self._trials.apart(self._share) as trials:
            yield Pairing(Session(trials, self._remaining()), change, dependent, version)

    def _remaining(self) -> float | None:
        return None if self._deadline is None else max(self._deadline - time.monotonic(), 0)

    def _report(self, entry: Entry) -> None:
        evidence = f" ({entry.evidence})" if entry.evidence else ""
        self._trials.listener.step(f"{entry.title}: {entry.status}{evidence}")

    def _each(self, work: Callable[[_T], _R], things: Sequence[_T]) -> list[_R]:
        """Side by side, a thread for each core."""
        self._share = max(min(self._trials.options.threads, len(things)), 1)
        return side_by_side(work, things, self._share)


def _is_enough(entries: Sequence[Entry], wanted: int) -> bool:
    """A solver passes over a release that is excluded or patched, and takes the next."""
    is_patched = [one.status is Status.BROKEN and not one.through for one in entries]
    excluded = sum(one.status is Status.EXCLUDED for one in entries)
    if len(entries) < wanted or is_patched[-1]:
        return False
    return excluded + sum(is_patched) < len(entries) or excluded >= _MAX_EXCLUDED


def _breaks(examined: Sequence[Examined]) -> list[Break]:
    return [found for one in examined for found in one.breaks]


def _release_of(found: Break) -> _Release:
    return found.name, Version(found.version)


def _clear_innocents(examined: Sequence[Examined]) -> None:
    """A package that imports by itself, and not in a dependent, has been misled by that."""
    working = set()
    for one in examined:
        if one.entry.status in (Status.SAME, Status.FIXED):
            working.add((one.entry.name, Version(one.entry.version)))
    for one in examined:
        for number, found in enumerate(one.breaks):
            if found.is_suspicion and _release_of(found) in working:
                name, version = found.dependent.name, found.dependent_version
                one.breaks[number] = replace(found, name=name, version=version)


def _tighten(known: dict[_Release, Boundary], earlier: Boundary) -> None:
    """What passed one error's tests is no longer known to be good."""
    later = known.get(_release_of(earlier.found))
    if later is None or later.admits(earlier.first_bad):
        earlier.bad |= later.bad if later else {}
        known[_release_of(earlier.found)] = earlier


def _one_for_each_release(breaks: Sequence[Break]) -> list[Break]:
    """Of those that blame one release, its own if it has one."""
    chosen: dict[_Release, Break] = {}
    for found in breaks:
        key = _release_of(found)
        if key not in chosen or found.name == found.dependent.name:
            chosen[key] = found
    return list(chosen.values())


def _record(boundary: Boundary, entries: list[Entry]) -> None:
    """Give the culprit's entry its bound. Its own evidence may not have shown the break."""
    found = boundary.found
    entry = Entry(name=found.name, version=found.version, status=Status.UNDECIDED)
    for other in entries:
        is_its = other.name == found.name and other.version
        if is_its and Version(other.version) == Version(found.version):
            entry = other
            break
    else:
        entries.append(entry)
    if found.name != found.dependent.name:
        entry.status, entry.cause, entry.through = Status.BROKEN, found.faults[0].cause, None
        entry.evidence, entry.old = kind_of(found.check), found.old.release
        entry.notes.append(f"it was seen to break in {found.dependent.name}'s checks.")
    entry.bound, entry.first_bad = boundary.bound, boundary.first_bad
    entry.last_good = boundary.last_good
    first = boundary.faults.get(boundary.first_bad, ())
    if first and not recurring(first, found.faults[:1]):
        entry.notes.append(f"{boundary.first_bad} breaks it in another way: {first[0].cause}")
    if boundary.obstacle:
        entry.notes.append(f"an earlier release may break it too, as {boundary.obstacle}.")


def _causes(examined: Sequence[Examined]) -> list[Cause]:
    """The error that breaks the most dependents is first."""
    groups: list[tuple[Fault, dict[str, None]]] = []
    for one in examined:
        for found in one.breaks:
            culprit = [] if found.name == one.entry.name else [f"{found.name} {found.version}"]
            for fault in found.faults:
                group = next((group for group in groups if recurring([fault], [group[0]])), None)
                if group is None:
                    group = (fault, {})
                    groups.append(group)
                group[1].update(dict.fromkeys([*culprit, one.entry.title]))
    groups.sort(key=lambda group: -len(group[1]))
    return [Cause(bare(fault.cause), list(titles)) for fault, titles in groups]
