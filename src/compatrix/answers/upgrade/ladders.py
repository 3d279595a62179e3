"""The releases of a package that is held back, and which of them to try next."""

from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from packaging.version import Version

from compatrix.answers.culprits import Break
from compatrix_sdk._explain.shrinking import shrunk

#: For each package that is held back, the first release that is kept out.
Limits = Mapping[str, Version]


@dataclass
class Ladder:
    """The state of a bisection through one package's releases."""

    name: str
    #: Oldest first. The first is taken to work, and the last not to.
    releases: Sequence[Version]
    #: What the package is held back for. With none, it answers for every error.
    breaks: list[Break] = field(default_factory=list)
    #: The positions of the last release that works, and of the first that does not, so far.
    low: int = 0
    high: int = field(init=False)
    #: The positions of releases that could not be installed.
    skipped: set[int] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.high = len(self.releases) - 1

    def limit(self, position: int) -> Version:
        """The first release to keep out, so as to get this one."""
        return self.releases[position + 1]

    def next(self) -> int | None:
        """Most breaks come with a major release, or else a minor, so their sides go first."""
        untried = []
        for position in range(self.low + 1, self.high):
            if position not in self.skipped:
                untried.append(position)
        if not untried:
            return None
        for digits in (1, 2):
            ends = []
            for position in untried:
                if self._ends_series(position, digits):
                    ends.append(position)
            if ends:
                return ends[len(ends) // 2]
            if self._ends_series(self.low, digits):
                return untried[0]
        return untried[len(untried) // 2]

    def _ends_series(self, position: int, digits: int) -> bool:
        this, following = self.releases[position : position + 2]
        return (this.major, this.minor)[:digits] != (following.major, following.minor)[:digits]


def below(name: str, limit: Version) -> str:
    """`pandas<3`, and not `pandas<3.0.0`."""
    text = str(limit)
    while text.endswith(".0"):
        text = text.removesuffix(".0")
    return f"{name}<{text}"


def working_releases(
    ladders: Sequence[Ladder], fits: Callable[[Limits], bool], cures: Callable[[Limits], bool]
) -> dict[str, Version]:
    """Older releases that cure a break, of as few packages as will do. Empty if none was found.

    They are for packages that the upgrade brings in, which have no old release to go back to.
    `fits` only solves, and `cures` runs. All step down together, twice as far each time.
    """
    lowest = {ladder.name: _lowest(ladder, fits) for ladder in ladders}
    by_name = {}
    for ladder in ladders:
        if lowest[ladder.name] < ladder.high:
            by_name[ladder.name] = ladder
    positions = {name: ladder.high for name, ladder in by_name.items()}

    def works(names: Sequence[str]) -> bool:
        limits = {name: by_name[name].limit(positions[name]) for name in names}
        return fits(limits) and cures(limits)

    step = 1
    while any(positions[name] > lowest[name] for name in by_name):
        for name, ladder in by_name.items():
            positions[name] = max(lowest[name], ladder.high - step)
        if works(list(by_name)):
            needed = shrunk(list(by_name), works)
            return {name: by_name[name].releases[positions[name]] for name in needed}
        step *= 2
    return {}


def _lowest(ladder: Ladder, fits: Callable[[Limits], bool]) -> int:
    """The position of the oldest release that the packages which need it accept."""

    def is_accepted(position: int) -> bool:
        return fits({ladder.name: ladder.limit(position)})

    # Many are pinned to one release, which a single solve shows.
    if not ladder.high or not is_accepted(ladder.high - 1):
        return ladder.high
    return bisect_left(range(ladder.high), True, key=is_accepted)
