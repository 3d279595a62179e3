"""Holding a value once, and referring to it by position."""

import json
from typing import Any


class Numbering:
    """A list of distinct JSON values, in the order in which they were first seen."""

    def __init__(self) -> None:
        self.values: list[Any] = []
        self._numbers: dict[tuple[bool, str], int] = {}

    def number(self, value: object) -> int:
        key = (True, value) if isinstance(value, str) else (False, json.dumps(value))
        if key not in self._numbers:
            self._numbers[key] = len(self.values)
            self.values.append(value)
        return self._numbers[key]
