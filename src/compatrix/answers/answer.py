"""What every strategy returns."""

from collections.abc import Mapping, Sequence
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
