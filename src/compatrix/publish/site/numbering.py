"""Holding a value once, and referring to it by position."""

import msgspec


class Numbering:
    """Distinct values in the order in which they were first seen.

    They are kept as JSON, which takes a fraction of their memory.
    """

    def __init__(self) -> None:
        self._numbers: dict[bytes, int] = {}

    def number(self, value: object) -> int:
        return self._numbers.setdefault(msgspec.json.encode(value), len(self._numbers))

    @property
    def array(self) -> list[msgspec.Raw]:
        return list(map(msgspec.Raw, self._numbers))
