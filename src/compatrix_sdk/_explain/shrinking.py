"""Making a list of nodes as short as a failure allows."""

from __future__ import annotations

from typing import Callable, Sequence, TypeVar

T = TypeVar("T")

# A later node can hide a difference, so only a scan is sure to find the first. It is slow, though.
_SCANNED = 64


def shortest_prefix(count: int, shows: Callable[[int], bool], scan: int = _SCANNED) -> int:
    """A length that shows it, where one less does not. `count` is known to."""
    low, high = 0, count
    while high - low > 1:
        middle = low + 1 if count <= scan else (low + high) // 2
        if shows(middle):
            high = middle
        else:
            low = middle
    return high


def shrunk(
    items: Sequence[T], shows: Callable[[list[T]], bool], *, coupled: bool = False
) -> list[T]:
    """Drop ever smaller runs of items, until no single one can go.

    `coupled` says that some items may only be dropped together, so each run is tried alone too.
    """
    kept, size = list(items), max(len(items) // 2, 1)
    while True:
        before, start = len(kept), 0
        while start < len(kept):
            run, rest = kept[start : start + size], kept[:start] + kept[start + size :]
            if coupled and rest and shows(run):
                return shrunk(run, shows, coupled=True)
            if rest and shows(rest):
                kept = rest
            else:
                start += size
        if size == 1 and len(kept) == before:
            return kept
        size = max(size // 2, 1)
