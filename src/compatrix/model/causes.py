"""When two causes are one fault."""

from __future__ import annotations

import functools
import re

NUMBER = re.compile(r"0x[0-9a-f]+|(?<![A-Za-z\d])\d+(?:\.\d+)*(?:e[-+]?\d+)?")
#: Words with a path, a place in a file, an address or a time, and the ids of processes and ports.
_INCIDENTAL = re.compile(
    r"\S*(?:[/\\]|\w:\d|0x)\S*|\b(?:line|pid|port|process|thread)[ =]\d+", re.IGNORECASE
)
#: Whole numbers and versions. Any other decimal is a measurement.
_TELLING = re.compile(r"(?<=version)\W+\d+\.\d+\b|(?<![\w.-])-?\d+(?:(?:\.\d+){2,})?(?!\w|\.\d)")


@functools.lru_cache(maxsize=4096)
def cause_signature(cause: str | None) -> str:
    """A cause without the numbers that vary between runs of one fault."""
    return NUMBER.sub("#", cause or "")


def telling_numbers(cause: str | None) -> list[str]:
    """Those that tell one error from another with the same words, as in `IR version: 10`."""
    return _TELLING.findall(_INCIDENTAL.sub(" ", cause or ""))
