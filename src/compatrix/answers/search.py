"""Searches through a list of positions, apart from what they search."""

import itertools
from collections.abc import Callable


def boundary(count: int, is_like_first: Callable[[int], bool | None]) -> tuple[int, int]:
    """Two positions that differ, with none that can be tested between them.

    The first and the last of `count` are known to differ. None means "cannot be tested".
    """
    low, high, skipped = 0, count - 1, set[int]()
    while True:
        marks = [low, *sorted(n for n in skipped if low < n < high), high]
        # Untestable releases come in runs, which the widest gap leads away from.
        start, end = max(itertools.pairwise(marks), key=lambda gap: gap[1] - gap[0])
        if end - start < 2:
            return low, high
        middle = (start + end) // 2
        found = is_like_first(middle)
        if found is None:
            skipped.add(middle)
        elif found:
            low = middle
        else:
            high = middle


def doubling(count: int) -> list[int]:
    """Positions 0, 1, 3, 7 and so on, and the last."""
    positions = [2**power - 1 for power in range(count.bit_length())]
    if count:
        return sorted({*positions, count - 1})
    return []
