"""A JSON object whose arrays are too long to hold, written an element at a time."""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

COMPACT = (",", ":")


@dataclass(frozen=True)
class Array:
    """An array whose elements are JSON already."""

    elements: Iterable[str]


def pieces(members: Mapping[str, object], separators: tuple[str, str]) -> Iterator[str]:
    """Joined, they are what `json.dumps` gives."""
    comma, colon = separators
    yield "{"
    for position, (name, value) in enumerate(members.items()):
        yield (comma if position else "") + json.dumps(name) + colon
        if isinstance(value, Array):
            yield "["
            for number, element in enumerate(value.elements):
                yield comma + element if number else element
            yield "]"
        else:
            yield json.dumps(value, separators=separators)
    yield "}"
