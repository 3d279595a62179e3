"""The two searches, apart from what they search."""

import itertools
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")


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


def minimal(items: Sequence[T], holds: Callable[[list[T]], bool]) -> list[T]:
    """A part that still holds, and does not without any one of its items (delta debugging)."""
    kept, pieces = list(items), 2
    while len(kept) > 1:
        cuts = [len(kept) * n // pieces for n in range(pieces + 1)]
        spans = list(itertools.pairwise(cuts))
        parts = [(kept[a:b], 2) for a, b in spans]
        rests = [(kept[:a] + kept[b:], pieces - 1) for a, b in spans if pieces > 2]
        if found := next((one for one in (*parts, *rests) if holds(one[0])), None):
            kept, pieces = found[0], min(found[1], len(found[0]))
        elif pieces < len(kept):
            pieces = min(pieces * 2, len(kept))
        else:
            break
    return kept


def doubling(count: int) -> list[int]:
    """Positions 0, 1, 3, 7 and so on, and the last."""
    positions = [2**power - 1 for power in range(count.bit_length())]
    return sorted({*positions, count - 1}) if count else []
