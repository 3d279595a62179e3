"""The releases of a package that is held back, and which of them to try next."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from packaging.version import Version

from compatrix.answers.culprits import Break

#: For each package that is held back, the first release that is kept out.
Limits = Mapping[str, Version]


@dataclass
class Ladder:
    name: str
    #: Oldest first. The first is taken to work, and the last not to.
    releases: Sequence[Version]
    #: What the package is held back for. With none, it answers for every error.
    breaks: list[Break] = field(default_factory=list)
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
        untried = [n for n in range(self.low + 1, self.high) if n not in self.skipped]
        if not untried:
            return None
        for digits in (1, 2):
            ends = [n for n in untried if self._ends_series(n, digits)]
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
