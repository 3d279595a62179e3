"""The search: hold back what breaks, as little as will do, until a whole run is good."""

import bisect
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from packaging.version import Version

from compatrix.answers.answer import Undecided
from compatrix.answers.culprits import Break, Search, Sighting
from compatrix.answers.faults import recurring
from compatrix.answers.grading import Grade, Standard
from compatrix.answers.hints import named_in
from compatrix.answers.mixes import Mixes
from compatrix.answers.releases import public, releases_in
from compatrix.answers.trials import require_steady
from compatrix.answers.upgrade.candidates import Candidate, Candidates
from compatrix.answers.upgrade.ladders import Ladder, Limits, below, working_releases
from compatrix.model.words import listed
from compatrix.sources.protocol import Refused
from compatrix_sdk._explain.shrinking import shrunk


@dataclass(frozen=True)
class Verified:
    """A candidate that ran every check, and was as good as the old environment."""

    candidate: Candidate
    grade: Grade


class Holding:
    """What it has found stays readable when `run` raises, as it does once the time is up."""

    def __init__(self, candidates: Candidates, whole: Standard, *, is_hurried: bool) -> None:
        """In a hurry, it spends a whole run on having some answer early."""
        self._candidates, self._session, self._whole = candidates, candidates.session, whole
        self._is_hurried = is_hurried
        #: On the checks that have failed in some whole run.
        self._narrow = whole.narrowed([])
        self._limits: Limits = {}
        #: For a package that the old environment lacks, a release that cured a break.
        self._floors: dict[str, Version] = {}
        self.breaks: list[Break] = []
        self.best: Verified | None = None
        #: For each package that is held back, the next release, with which a run was not good.
        self.refuted: dict[str, Version] = {}

    def run(self) -> None:
        self._session.search(self._search)

    def _search(self) -> None:
        self._limits, self._floors, self.breaks, self.refuted = {}, {}, [], {}
        found = self._verify(self._limits)
        while not found.is_good:
            require_steady(found.flaky)
            failing = {*(self._narrow.only or ()), *found.spoilt}
            self._narrow = self._whole.narrowed(failing)
            self._mixes().require_steady_ends(self._narrow)
            while not found.is_good:
                self._hold_back(found)
                (found,) = self._grade([self._limits])
            self._let_go()
            found = self._verify(self._limits)

    def _candidate(self, limits: Limits) -> Candidate:
        """A tool passes over a locked release that was yanked since, unless it is named."""
        bounds = {name: below(name, limits[name]) for name in sorted(limits)}
        pins = {}
        for name in limits.keys() & self._candidates.old.versions.keys():
            cell, old = self._candidates.under([]).cell, self._old(name)
            between = releases_in(self._session, cell, name, f">={old},<{limits[name]}")
            if old < limits[name] and not between:
                pins[name] = f"{name}=={old}"
        try:
            return self._candidates.under(list((bounds | pins).values()))
        except Refused:
            return self._candidates.under(list(bounds.values()))

    def _solves(self, limits: Limits) -> bool:
        try:
            self._candidate(limits)
        except Refused:
            return False
        return True

    def _mixes(self) -> Mixes:
        return self._candidate(self._limits).mixes

    def _grade(self, each: Sequence[Limits]) -> list[Grade]:
        return self._session.grade([self._candidate(limits).cell for limits in each], self._narrow)

    def _verify(self, limits: Limits) -> Grade:
        candidate = self._candidate(limits)
        (found,) = self._session.grade([candidate.cell], self._whole)
        if found.is_good:
            self.best = Verified(candidate, found)
        return found

    def _hold_back(self, found: Grade) -> None:
        """Lower the limits, for the errors of the present candidate."""
        ladders: dict[str, Ladder] = {}
        while True:
            self._add_ladders(ladders, found)
            if self._is_hurried and not self.best:
                lowest = self._at(list(ladders.values()), {})
                if self._solves(lowest):
                    self._verify(lowest)
            self._limits = self._bisect(list(ladders.values()))
            if all(ladder.next() is None for ladder in ladders.values()):
                return
            (found,) = self._grade([self._limits])

    def _add_ladders(self, ladders: dict[str, Ladder], found: Grade) -> None:
        """Give each error of the present candidate to the ladder of a culprit."""
        mixes = self._mixes()
        # A release between the old and the newest often breaks in a way of its own.
        below_newest = [name for name in reversed(ladders) if ladders[name].low]
        search = Search(mixes, self._whole.narrowed(found.spoilt), found.errors, below_newest)
        try:
            search.find_one_cause()
        finally:
            self._remember(search.breaks)
        movable = [name for name in mixes.changed if self._can_hold(name)]
        chosen: list[str] = []
        for one in search.breaks:
            names = self._newcomers_to_hold(one, search)
            for name in names or self._to_hold(one, movable, chosen):
                if name not in chosen:
                    chosen.append(name)
                    ladders[name] = self._ladder(name, self._old(name), self._limits)
                ladders[name].breaks.append(one)

    def _remember(self, breaks: Sequence[Break]) -> None:
        """One error may turn out to have a second cause."""
        known = recurring([one.fault for one in breaks], [one.fault for one in self.breaks])
        by_check = {}
        for one in self.breaks:
            for check in one.fault.checks:
                by_check[check] = one
        for one in breaks:
            earlier = by_check.get(one.fault.checks[0])
            if earlier and one.fault in known:
                earlier.sets += [names for names in one.sets if names not in earlier.sets]
            else:
                self.breaks.append(one)

    def _newcomers_to_hold(self, one: Break, search: Search) -> list[str]:
        """Of the packages that its culprits bring in, those of which an older release cures it."""
        candidate, culprits = self._candidate(self._limits), one.sets[-1]
        old, new = candidate.mixes.old, candidate.mixes.new
        newcomers = []
        for name in new.versions:
            if name in candidate.own and name not in old.packages:
                newcomers.append(name)
        if not newcomers:
            return []
        brought = search.look([culprits])[0].grade.trial.packages
        ladders = []
        for name in newcomers:
            if name in brought and not new.packages[name].url:
                now = self._version(name, self._limits)
                older = releases_in(self._session, candidate.cell, name, f"<{now}")
                ladders.append(Ladder(name, [*map(Version, older), now]))

        def fits(more: Limits) -> bool:
            """Whether the tool takes older releases of these, and keeps what brought them."""
            limits = {**self._limits, **more}
            if not self._solves(limits):
                return False
            versions = self._candidate(limits).mixes.new.versions
            parents = [name for name in culprits if name not in newcomers]
            if any(versions.get(name) != new.versions.get(name) for name in parents):
                return False
            return all(n in versions and public(versions[n]) < more[n] for n in more)

        def cures(more: Limits) -> bool:
            sighting = Sighting(self._grade([{**self._limits, **more}])[0], [one])
            return not sighting.shows(one) and not sighting.hides(one)

        floors = working_releases(ladders, fits, cures)
        self._floors |= floors
        culprits += [name for name in floors if name not in culprits]
        return list(floors)

    def _to_hold(self, one: Break, movable: list[str], chosen: list[str]) -> list[str]:
        """Of changes that break only together, it is enough to hold back one."""
        names = [name for name in one.sets[-1] if name in movable]
        names = [name for name in names if name not in one.bystanders] or names
        for name in (*chosen, *named_in(one.fault, names), *names):
            if name in names:
                return [name]

        # The culprit is new, or gone: what has to stay is the package that brings or drops it.
        def cures(held: Sequence[str]) -> bool:
            ladders = [self._ladder(name, self._old(name), self._limits) for name in held]
            limits = self._at(ladders, {})
            if not self._solves(limits):
                return False
            return not Sighting(self._grade([limits])[0], [one]).shows(one)

        if not movable or not cures(movable):
            raise Undecided(f"holding packages back does not cure {one.fault.text}")
        return shrunk(movable, cures)

    def _bisect(self, ladders: Sequence[Ladder]) -> Limits:
        """Each environment tries one release of every ladder, as their errors tell them apart.

        It stops short, at the releases that are taken to work, where another package spoils those.
        """
        breaks = []
        for ladder in ladders:
            breaks += ladder.breaks
        while True:
            tried = {}
            for ladder in ladders:
                position = ladder.next()
                if position is not None:
                    tried[ladder.name] = position
            limits = self._at(ladders, tried)
            if not tried:
                return limits
            moving = [ladder for ladder in ladders if ladder.name in tried]
            if not self._solves(limits):
                for ladder in moving:
                    ladder.skipped.add(tried[ladder.name])
                continue
            sighting = Sighting(self._grade([limits])[0], breaks)
            if _learn(moving, tried, sighting):
                continue
            lowest = self._at(ladders, {})
            if breaks and self._is_about_others(sighting.grade, limits, lowest):
                return lowest
            _step_down(moving, tried, sighting.grade)

    def _is_about_others(self, found: Grade, tried: Limits, lowest: Limits) -> bool:
        """Whether an error stays when the packages go back to releases that are taken to work."""
        if found.trial.refusal:
            return False
        changed, doubtful = self._candidate(tried).mixes.changed, []
        for fault in found.errors:
            named = named_in(fault, changed)
            if not named or tried.get(named[0]) == lowest.get(named[0]):
                doubtful.append(fault)
        if not doubtful or not self._solves(lowest):
            return False
        return bool(recurring(doubtful, self._grade([lowest])[0].errors))

    def _at(self, ladders: Sequence[Ladder], positions: Mapping[str, int]) -> Limits:
        limits = dict(self._limits)
        for ladder in ladders:
            limits[ladder.name] = ladder.limit(positions.get(ladder.name, ladder.low))
        return limits

    def _let_go(self) -> None:
        """Go on until each package has failed at its next release, with the others as they are."""
        freed: set[tuple[str, Version]] = set()
        while True:
            steps = {name: self._one_further(name) for name in self._limits}
            self._session.say(f"Seeing whether {listed(steps)} can go one release further")
            found = self._good_step(steps)
            if found is None:
                lone = self._lone_steps(steps, freed)
                found = self._good_step(lone)
                if found is None:
                    refuting = self._grade([*steps.values(), *lone.values()])
                    self._session.vouch(refuting, up_to_failure=True)
                    self._note_refuted(steps)
                    return
            name, self._limits = found
            freed.add((name, self._version(name, self._limits)))
            free = _without(self._limits, name)
            if name in self._limits and self._solves(free):
                ladder = self._ladder(name, self._version(name, self._limits), free)
                if len(ladder.releases) > 2:
                    self._limits = self._bisect([ladder])

    def _good_step(self, steps: Mapping[str, Limits]) -> tuple[str, Limits] | None:
        for step, found in zip(steps.items(), self._grade(list(steps.values())), strict=True):
            if found.is_good:
                return step
        return None

    def _lone_steps(
        self, steps: Mapping[str, Limits], freed: Collection[tuple[str, Version]]
    ) -> dict[str, Limits]:
        """No release is `freed` twice, as two packages might push each other down for ever."""
        lone = {}
        for name, step in steps.items():
            if (name, self._version(name, step)) not in freed:
                limits = self._without_followers(name, step)
                if limits != step:
                    lone[name] = limits
        return lone

    def _without_followers(self, name: str, step: Limits) -> Limits:
        """Limits that move the others no further than `name` needs.

        A release that only lifts a cap is not at fault for what that lets in.
        """
        wanted, limits = self._version(name, step), dict(step)
        if wanted <= self._version(name, self._limits):
            return step

        def fits(more: Limits) -> bool:
            return self._solves(more) and self._version(name, more) == wanted

        now, candidate = self._candidate(self._limits).mixes.new, self._candidate(step)
        for other, version in now.versions.items():
            if other == name or other not in candidate.own or now.packages[other].url:
                continue
            if self._version(other, limits) <= public(version):
                continue
            # The tightest first, and then the loosest, which shows an exact pin in one solve.
            releases = self._ladder(other, public(version), limits).releases
            each = [{**limits, other: limit} for limit in releases[1:]]
            if fits(each[0]):
                limits = each[0]
            elif fits(each[-1]):
                limits = each[bisect.bisect_left(each, True, key=fits)]
        return limits

    def _note_refuted(self, steps: Mapping[str, Limits]) -> None:
        self.refuted = {}
        for name, limits in steps.items():
            if self._version(name, limits) > self._version(name, self._limits):
                self.refuted[name] = self._version(name, limits)

    def _one_further(self, name: str) -> Limits:
        """The limits under which the tool first takes a later release, or else none on it."""
        now, free = self._version(name, self._limits), _without(self._limits, name)
        for limit in self._ladder(name, now, free).releases[2:]:
            limits = {**self._limits, name: limit}
            if self._solves(limits) and self._version(name, limits) > now:
                return limits
        return free

    def _ladder(self, name: str, low: Version, limits: Limits) -> Ladder:
        """From `low` to the release that the tool takes under these limits."""
        high = max(low, self._version(name, limits))
        cell = self._candidate(limits).cell
        between = []
        if low < high:
            between = releases_in(self._session, cell, name, f">={low},<{high}")
        return Ladder(name, sorted({low, *map(Version, between), high}))

    def _can_hold(self, name: str) -> bool:
        mixes = self._mixes()
        if name not in mixes.old.versions or name not in mixes.new.versions:
            return False
        if name not in self._candidate(self._limits).own:
            return False
        now = self._version(name, self._limits)
        # An override of the project's outranks any limit.
        return self._old(name) < now and (name not in self._limits or now < self._limits[name])

    def _old(self, name: str) -> Version:
        return self._floors.get(name) or public(self._candidates.old.versions[name])

    def _version(self, name: str, limits: Limits) -> Version:
        """The release that the tool takes under these limits, or 0 if it drops the package."""
        return public(self._candidate(limits).mixes.new.versions.get(name, "0"))


def _learn(ladders: Sequence[Ladder], tried: Mapping[str, int], sighting: Sighting) -> bool:
    """Move each ladder's ends, by what became of its own breaks. False if errors hide them all."""
    hidden = []
    for ladder in ladders:
        if any(map(sighting.shows, ladder.breaks)):
            ladder.high = tried[ladder.name]
        elif sighting.grade.is_good or (
            ladder.breaks and not any(map(sighting.hides, ladder.breaks))
        ):
            ladder.low = tried[ladder.name]
        else:
            hidden.append(ladder)
    return len(hidden) < len(ladders)


def _step_down(ladders: Sequence[Ladder], tried: Mapping[str, int], found: Grade) -> None:
    """For a new error of these packages: of those that it names, or else of all."""
    named = named_in(found.errors[0], tried)
    for ladder in ladders:
        if named and ladder.name not in named:
            continue
        if found.trial.refusal:
            ladder.skipped.add(tried[ladder.name])
        else:
            ladder.high = tried[ladder.name]


def _without(limits: Limits, name: str) -> Limits:
    return {other: limit for other, limit in limits.items() if other != name}
