"""The oldest and the newest good release of one dependency, and what that means for its bound."""

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.version import Version

from compatrix.answers.bounds.tester import Rating, Tested
from compatrix.answers.search import doubling


class Fit(enum.StrEnum):
    """How one end of a declared bound fits what was measured."""

    RIGHT = "right"
    TOO_LOOSE = "too loose"
    TOO_TIGHT = "too tight"
    #: It admits a release that installs and could not be tested.
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class End:
    """The last good release in one direction."""

    version: str
    #: The release after it, if there is one.
    beyond: str | None
    fit: Fit
    #: Whether the declared end has to come here. A hole alone makes it loose, and moves nothing.
    moves: bool


@dataclass(frozen=True)
class Measured:
    requirement: Requirement
    lower: End
    upper: End
    #: Oldest first. The releases between two good ones are taken to be good.
    tested: Mapping[str, Tested]

    @property
    def holds(self) -> bool | None:
        fits = (self.lower.fit, self.upper.fit)
        if Fit.TOO_LOOSE in fits:
            return False
        return None if Fit.UNKNOWN in fits else True

    @property
    def specifier(self) -> str:
        holes = self._holes(Rating.BAD, Rating.UNTESTED)
        return ",".join([f">={self.lower.version}", *self._excluding(holes), *self._cap])

    @property
    def corrected(self) -> str | None:
        """The declared specifier with each wrong end moved. None if neither is wrong."""
        wrong = (Fit.TOO_LOOSE, Fit.TOO_TIGHT)
        if self.lower.fit not in wrong and self.upper.fit not in wrong:
            return None
        lower, upper = self._clauses(">", ">="), self._clauses("<", "<=")
        # One of these is both ends at once, so it cannot be kept for one of them.
        is_pinned = bool(self._clauses("==", "===", "~="))
        if is_pinned or self.lower.moves:
            lower = [f">={self.lower.version}"]
        if is_pinned or self.upper.moves:
            upper = self._cap
        holes = self._holes(Rating.BAD)
        for version in self._holes(Rating.UNTESTED):
            if not self.requirement.specifier.contains(version, prereleases=True):
                holes.append(version)
        return ",".join([*lower, *self._excluding(holes), *upper])

    def rated(self, *ratings: Rating) -> list[str]:
        return [version for version, tested in self.tested.items() if tested.rating in ratings]

    def _holes(self, *ratings: Rating) -> list[str]:
        low, high = Version(self.lower.version), Version(self.upper.version)
        return [version for version in self.rated(*ratings) if low < Version(version) < high]

    def _excluding(self, versions: Sequence[str]) -> list[str]:
        """A release that the project rules out by name is never tried, so it stays ruled out."""
        return [*self._clauses("!="), *(f"!={version}" for version in versions)]

    @property
    def _cap(self) -> list[str]:
        if self.upper.beyond is None:
            return []
        if self.tested[self.upper.beyond].rating == Rating.BAD:
            return [f"<{self.upper.beyond}"]
        return [f"<={self.upper.version}"]

    def _clauses(self, *operators: str) -> list[str]:
        return sorted(str(one) for one in self.requirement.specifier if one.operator in operators)


def measure(
    requirement: Requirement, versions: Sequence[str], start: str, test: Callable[[str], Tested]
) -> Measured:
    """Search outwards from `start`, which is one of `versions` and is known to be good."""
    tested = {start: Tested(Rating.GOOD)}

    def rate(version: str) -> Rating:
        if version not in tested:
            tested[version] = test(version)
        return tested[version].rating

    def admits(version: str) -> bool:
        return requirement.specifier.contains(version, prereleases=True)

    at = versions.index(start)
    ends = []
    for outwards in (versions[at::-1], versions[at:]):
        last = _last_good(outwards, rate, admits)
        ends.append(_end(outwards, last, tested, admits))
    in_order = {version: tested[version] for version in sorted(tested, key=Version)}
    return Measured(requirement, ends[0], ends[1], in_order)


def _last_good(
    versions: Sequence[str], rate: Callable[[str], Rating], admits: Callable[[str], bool]
) -> int:
    """`versions` lead away from a good release. Returns the position of the last good one."""
    good, end = 0, len(versions)
    declared = max((n for n, version in enumerate(versions) if admits(version)), default=0)
    # A bound is most often right, which two runs can show.
    for position in (declared, declared + 1):
        if good < position < end:
            if rate(versions[position]) == Rating.GOOD:
                good = position
            elif rate(versions[position]) == Rating.BAD:
                end = position
    while True:
        # Releases that do not install come in long runs, so they count as bad at first.
        beyond = end
        while beyond - good > 1:
            middle = (good + beyond) // 2
            if rate(versions[middle]) == Rating.GOOD:
                good = middle
            else:
                beyond = middle
        further = _good_beyond_a_gap(versions[beyond:end], rate, admits)
        if further is None:
            return good
        good = beyond + further


def _good_beyond_a_gap(
    versions: Sequence[str], rate: Callable[[str], Rating], admits: Callable[[str], bool]
) -> int | None:
    is_settled = False
    for position in doubling(len(versions)):
        version = versions[position]
        if rate(version) == Rating.GOOD:
            return position
        if rate(version) != Rating.UNINSTALLABLE:
            is_settled = is_settled or admits(version)
            if rate(version) == Rating.BAD or not admits(version):
                break
    if is_settled:
        return None
    # To say that the bound holds is to say that none of those which it admits here installs.
    for position, version in enumerate(versions):
        if admits(version) and rate(version) != Rating.UNINSTALLABLE:
            if rate(version) == Rating.GOOD:
                return position
            return None
    return None


def _end(
    versions: Sequence[str], last: int, tested: Mapping[str, Tested], admits: Callable[[str], bool]
) -> End:
    def admitted(some: Sequence[str]) -> set[Rating]:
        ratings = set()
        for version in some:
            if version in tested and admits(version):
                ratings.add(tested[version].rating)
        return ratings

    rest = versions[last + 1 :]
    if Rating.BAD in admitted(versions):
        fit = Fit.TOO_LOOSE
    elif Rating.UNTESTED in admitted(versions):
        fit = Fit.UNKNOWN
    else:
        fit = Fit.RIGHT if admits(versions[last]) else Fit.TOO_TIGHT
    moves = fit is Fit.TOO_TIGHT or Rating.BAD in admitted(rest)
    return End(versions[last], rest[0] if rest else None, fit, moves)
