"""Taking what is private out of rows before they are published."""

import functools
import json
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from typing import Any

from compatrix.model.keys import mark_of
from compatrix.model.origin import Origin
from compatrix.model.row import FIELDS, Row
from compatrix.results import codec
from compatrix.results.rowset import RowSet
from compatrix.system.redact import each_text, printable, without_credentials

# A web address comes first, so that a /home/ in it is matched as the address and kept.
_HOMES = (
    r"(?P<url>https?://[^\s'\"<>]+)"
    r"|(?:/var|/usr|/export)?/(?:home|Users)/[^/\s'\"`:;,<>()\[\]]+"
    r"|[A-Za-z]:\\+Users\\+[^\\\n'\"]+"
    r"|(?:(?<![\w.~-])|(?<=-[IL]))(?:{own})(?![\w.-])"
)
# As a query string and some writers of JSON have them. These go even inside an address.
_ESCAPED_HOMES = re.compile(r"(%2[Ff]|\\/)(?:home|Users)\1[\w.+-]+")
_ESCAPED_SIGNS = ("%2Fhome", "%2fhome", "%2FUsers", "%2fUsers", "\\/home", "\\/Users")
_PLAIN_BYTES = bytes(range(0x20, 0x7F)) + b"\n\t"
#: How ASCII JSON writes the control characters that have no `\\u`.
_CONTROLS = ("\\r", "\\b", "\\f", "\x7f")
#: The fields that say which check a row is of.
_NAMES = ("case", "options")


class Scrubber:
    """Removes credentials, home folders and terminal codes."""

    def __init__(self) -> None:
        own = sorted({"/root", os.path.expanduser("~")} - {"/"}, reverse=True)
        self._homes = re.compile(_HOMES.replace("{own}", "|".join(map(re.escape, own))))
        # Every match but an address has one of these, and they are far quicker to look for.
        self.signs = ("/home/", "/Users/", "\\Users\\", *_ESCAPED_SIGNS, *own)
        # Fewer still, as each costs a search of every row.
        own_in_json = [json.dumps(folder)[1:-1] for folder in own]
        self._signs_in_json = ("home", "Users", *own_in_json, *_CONTROLS)
        self._cached: Callable[[str], str] = functools.lru_cache(1024)(self.text)
        #: The last that had nothing to remove. Most of a row's text is its stack's.
        self._public_stack: object = None

    def text(self, text: str) -> str:
        if text.encode(errors="surrogatepass").translate(None, _PLAIN_BYTES):
            text = printable(text)
        text = without_credentials(text)
        if any(map(text.__contains__, self.signs)):
            return self._without_homes(text)
        return text

    def _without_homes(self, text: str) -> str:
        return self._homes.sub(lambda match: match["url"] or "~", _ESCAPED_HOMES.sub("~", text))

    def _name(self, text: str) -> str:
        """Names that differ only in their home folder stay different."""
        if self._without_homes(text) == text:
            return self.text(text)
        return self.text(text) + mark_of(text)

    def row(self, row: Row) -> Row:
        """The same object, if it has nothing to remove."""
        stack, rest = codec.stack_of(row), (codec.kind_of(row), codec.own_of(row))
        if (stack == self._public_stack or self._is_public(stack)) and self._is_public(rest):
            self._public_stack = stack
            return row
        changes: dict[str, Any] = {}
        for name in FIELDS:
            value = getattr(row, name)
            if isinstance(value, Origin):
                changes[name] = Origin(**each_text(self._cached, asdict(value)))
            elif value and not self._is_public(value):
                changes[name] = each_text(self._name if name in _NAMES else self._cached, value)
        return replace(row, **changes)

    def _is_public(self, value: Any) -> bool:
        """A quick look at its JSON, which lets most values by."""
        text = codec.as_json(value).decode()
        return codec.shows_no_secret(text) and not any(map(text.__contains__, self._signs_in_json))


class AsPublished(RowSet):
    """Rows as a site would have them, to be compared with those of a site."""

    def __init__(self, rows: RowSet) -> None:
        self._rows, self._scrubber = rows, Scrubber()

    def cell_ids(self) -> list[str]:
        return self._rows.cell_ids()

    def rows_of(self, cells: Sequence[str], *, logs: bool = True) -> Iterator[list[Row]]:
        for rows in self._rows.rows_of(cells, logs=logs):
            yield list(map(self._scrubber.row, rows))
