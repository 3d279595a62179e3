"""From paired measurements to a ratio, an interval and what that interval allows us to say."""

import enum
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

CONFIDENCE = 0.99
#: The fewest pairs that give an interval of that confidence.
FEWEST_ROUNDS = 8


class Shift(enum.StrEnum):
    MORE = "more"
    LESS = "less"
    SAME = "same"
    #: The interval holds both a change that matters and none.
    NOISY = "noisy"


@dataclass(frozen=True)
class Estimate:
    """One quantity in the new environment, against the old."""

    #: The medians.
    old: float
    new: float
    #: The median of new / old, round by round, and its interval.
    ratio: float
    low: float
    high: float
    rounds: int
    shift: Shift

    def __str__(self) -> str:
        return f"{self.ratio:.2f}× ({self.low:.2f} to {self.high:.2f})"


def estimate(old: Sequence[float], new: Sequence[float], margin: float, floor: float) -> Estimate:
    """A change matters beyond the share `margin`, and beyond the absolute amount `floor`."""
    ratios = sorted(after / before for before, after in zip(old, new, strict=True))
    skipped = _outside(len(ratios))
    low, high = ratios[skipped], ratios[-1 - skipped]
    before = statistics.median(old)
    limit = 1 + max(margin, floor / before)
    if low > limit:
        shift = Shift.MORE
    elif high < 1 / limit:
        shift = Shift.LESS
    elif high <= limit:
        shift = Shift.SAME
    else:
        shift = Shift.NOISY
    middle = statistics.median(ratios)
    return Estimate(before, statistics.median(new), middle, low, high, len(ratios), shift)


def _outside(count: int) -> int:
    """How many values at each end a sign test's interval for the median leaves out.

    It assumes nothing about the noise, which on a shared machine is far from normal.
    """
    tail = 0.0
    for skipped in range(count):
        tail += math.comb(count, skipped) / 2**count
        if 2 * tail > 1 - CONFIDENCE:
            if not skipped:
                break
            return skipped - 1
    raise ValueError(f"{count} rounds are too few for an interval")
