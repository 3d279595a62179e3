"""A bounded record of what a process prints."""

from __future__ import annotations

import re

HEAD_BYTES = 256 * 1024
TAIL_BYTES = 768 * 1024
_OVERLAP = 8 * 1024


class Output:
    """Keeps the start and the end of a stream, and searches all of it for one pattern."""

    def __init__(self, watch: str | None = None, tail_bytes: int = TAIL_BYTES) -> None:
        self._watch = re.compile(watch, re.MULTILINE) if watch else None
        self._limit = tail_bytes
        self._head = bytearray()
        self._tail = bytearray()
        self._dropped = 0
        self._found: str | None = None

    def add(self, data: bytes) -> None:
        room = HEAD_BYTES - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        if len(self._tail) > 2 * self._limit:
            excess = len(self._tail) - self._limit
            if self._watch:
                before = b"" if self._dropped else self._head[-_OVERLAP:]
                self._search((before + self._tail[: excess + _OVERLAP]).decode(errors="replace"))
            del self._tail[:excess]
            self._dropped += excess

    def text(self) -> str:
        gap = f"\n[{self._dropped} bytes of output left out]\n".encode() if self._dropped else b""
        return (self._head + gap + self._tail).decode(errors="replace")

    def found(self) -> str | None:
        """The line in which the pattern first matched, if it did."""
        if self._watch:
            self._search(self.text())
        return self._found

    def _search(self, text: str) -> None:
        match = None
        if self._watch and self._found is None:
            match = self._watch.search(text)
        if match:
            start = max(text.rfind("\n", 0, match.start()) + 1, match.start() - 200)
            self._found = text[start : start + 1000].partition("\n")[0]


def last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2].strip()[:300] or "no output"
