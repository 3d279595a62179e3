"""Holding a value once, and referring to it by position."""

import json
from collections.abc import Iterator

from compatrix.publish.site.long_json import COMPACT, Array


class Numbering:
    """Distinct texts, in the order in which they were first seen."""

    def __init__(self) -> None:
        self._numbers: dict[str, int] = {}

    def number(self, text: str) -> int:
        return self._numbers.setdefault(text, len(self._numbers))

    def __iter__(self) -> Iterator[str]:
        return iter(self._numbers)


class JsonNumbering:
    """Distinct values, kept as JSON, which takes a fraction of their memory."""

    def __init__(self, separators: tuple[str, str] = COMPACT) -> None:
        self._encode = json.JSONEncoder(separators=separators).encode
        self._numbering = Numbering()

    def number(self, value: object) -> int:
        return self._numbering.number(self._encode(value))

    @property
    def array(self) -> Array:
        """With those that are numbered before it is written."""
        return Array(self._numbering)
