"""Lists and counts, as a sentence has them."""

from collections.abc import Iterable


def listed(words: Iterable[str], limit: int | None = 8, joint: str = "and") -> str:
    """`a, b and c`. Past the limit, the rest are counted."""
    every = list(words)
    if limit and len(every) > limit:
        every = [*every[: limit - 1], f"{len(every) - limit + 1} more"]
    if len(every) < 2:
        return "".join(every)
    return f"{', '.join(every[:-1])} {joint} {every[-1]}"


def counted(number: int, noun: str) -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {noun}s"
