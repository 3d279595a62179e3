"""What every strategy returns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from compatrix.errors import InputError


class Undecided(InputError):
    """The evidence allows no answer, and the message says why."""


@dataclass(frozen=True)
class Answer:
    #: What `--json` prints.
    fields: Mapping[str, Any]
    #: The evidence, for a person.
    lines: Sequence[str]
    #: Stands alone, so that it can be pasted into an issue.
    sentence: str
    status: int = 0
    #: Printed after the lines, with its own spaces and line ends, so that it applies.
    diff: str = ""


def listed(words: Iterable[str], limit: int = 8) -> str:
    """`a, b and c`."""
    every = list(words)
    if len(every) > limit:
        every = [*every[: limit - 1], f"{len(every) - limit + 1} more"]
    if len(every) < 2:
        return "".join(every)
    return f"{', '.join(every[:-1])} and {every[-1]}"


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
