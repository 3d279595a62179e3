"""A JSON object whose arrays are too long to hold, written and read an element at a time."""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import IO, Any

COMPACT = (",", ":")
SPACED = (", ", ": ")

_CHUNK = 2**20
_NOT_SPACE = re.compile(r"\S")
_decode = json.JSONDecoder().raw_decode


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


def members(stream: IO[str], arrays: Collection[str]) -> Iterator[tuple[str, Any]]:
    """Each name with its value; one of `arrays` comes once with each of its elements.

    No value or element may be a bare number, whose end cannot be told from that of a chunk.
    """
    reader = _Reader(stream)
    reader.take("{")
    while not reader.take("}"):
        name = reader.value()
        reader.take(":")
        if name in arrays:
            reader.take("[")
            while not reader.take("]"):
                yield name, reader.value()
                reader.take(",")
        else:
            yield name, reader.value()
        reader.take(",")


class _Reader:
    def __init__(self, stream: IO[str]) -> None:
        self._stream = stream
        self._text, self._position = "", 0

    def take(self, mark: str) -> bool:
        """Step over the mark, if it comes next."""
        self._skip_space()
        found = self._text[self._position] == mark
        self._position += found
        return found

    def value(self) -> Any:
        self._skip_space()
        while True:
            try:
                value, self._position = _decode(self._text, self._position)
            except json.JSONDecodeError:
                self._read_more()
            else:
                return value

    def _skip_space(self) -> None:
        while not (found := _NOT_SPACE.search(self._text, self._position)):
            self._read_more()
        self._position = found.start()

    def _read_more(self) -> None:
        rest = self._text[self._position :]
        more = self._stream.read(max(_CHUNK, len(rest)))
        if not more:
            raise ValueError("the JSON is damaged, or cut short")
        self._text, self._position = rest + more, 0
