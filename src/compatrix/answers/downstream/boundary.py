"""The first release that breaks a dependent, and whether a later one works again."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from packaging.version import Version

from compatrix.answers.downstream.examining import Break
from compatrix.answers.downstream.pairing import Pairing, Setup
from compatrix.answers.faults import Fault
from compatrix.answers.grading import Standard
from compatrix.answers.releases import public
from compatrix.answers.search import boundary
from compatrix.answers.session import OutOfTime
from compatrix.errors import MachineError


@dataclass
class Boundary:
    """The releases of the package that were run for one break."""

    found: Break
    good: dict[str, Setup] = field(default_factory=dict)
    bad: dict[str, Setup] = field(default_factory=dict)
    #: How the bad ones that the search ran have failed.
    faults: dict[str, Sequence[Fault]] = field(default_factory=dict)
    #: Why the search ended early.
    obstacle: str = ""

    @property
    def is_upgrade(self) -> bool:
        return Version(self.found.old.release) <= Version(self.found.new.release)

    @property
    def first_bad(self) -> str:
        return sorted(self.bad, key=Version, reverse=not self.is_upgrade)[0]

    @property
    def last_good(self) -> str:
        """The nearest before the first bad one."""
        releases = sorted({*self.good, *self.bad}, key=Version, reverse=not self.is_upgrade)
        return releases[max(releases.index(self.first_bad) - 1, 0)]

    def admits(self, release: str) -> bool:
        """Whether it comes before the first bad one."""
        if self.is_upgrade:
            return Version(release) < Version(self.first_bad)
        return Version(release) > Version(self.first_bad)

    @property
    def can_be_bounded(self) -> bool:
        """Not where a local build has the version of a release that works."""
        return set(map(public, self.bad)).isdisjoint(map(Version, self.good))

    @property
    def bound(self) -> str | None:
        if not self.can_be_bounded:
            return None
        if not self.is_upgrade:
            return f">{self.first_bad}"
        newest = max(map(Version, self.good))
        clauses: list[str] = []
        for release in sorted(self.bad, key=Version):
            if Version(release) > newest:
                # So that it also keeps out the pre-releases that come after this one.
                return ",".join([*clauses, f"<{Version(release).base_version}"])
            clauses.append(f"!={release}")
        return ",".join(clauses)


def find_boundary(pairing: Pairing, found: Break, *, may_be_mended: bool) -> Boundary:
    """`pairing` is for the dependent in which the break was seen."""
    result = Boundary(found, {found.old.release: found.old}, {found.new.release: found.new})
    try:
        _search(pairing, result, may_be_mended)
    except (OutOfTime, MachineError) as error:
        result.obstacle = str(error)
    return result


def _search(pairing: Pairing, result: Boundary, may_be_mended: bool) -> None:
    found, change = result.found, pairing.change
    ladder = [found.old.release, *change.between(found.old.release), found.new.release]
    _, high = boundary(len(ladder), lambda position: _passes(pairing, result, ladder[position]))
    later = [one for one in change.releases if Version(one) > Version(found.new.release)]
    if not (may_be_mended and result.is_upgrade and change.new.is_published):
        return
    # A cap would also keep out a later release that mends it.
    is_mended = None
    while later and is_mended is None:
        is_mended = _passes(pairing, result, later[-1])
        newest = later.pop()
    if is_mended:
        for release in [*ladder[high:], *later]:
            if Version(release) < Version(newest):
                _passes(pairing, result, release)


def _passes(pairing: Pairing, result: Boundary, release: str) -> bool | None:
    """None where that cannot be told."""
    found = result.found
    if release in result.good or release in result.bad:
        return release in result.good
    setup = pairing.setup(pairing.change.at(release))
    if pairing.refusal(setup, found.check):
        return None
    setup = pairing.closest(found.old, setup, found.check)
    if pairing.lock(setup, found.check).versions.get(found.name) != found.version:
        return None
    reference = pairing.run(found.old, found.check)
    if not found.shows_alone:
        pairing.run(setup, found.check)
    grade = pairing.grade(setup, found.check, Standard(reference, found.tests))
    if grade.faults and grade.trial.is_narrowed:
        # On this release they may fail only for want of the tests before them.
        pairing.run(setup, found.check)
        grade = pairing.grade(setup, found.check, grade.standard)
    if grade.faults:
        result.bad[release], result.faults[release] = setup, grade.faults
        return False
    if grade.is_good:
        result.good[release] = setup
        return True
    return None
