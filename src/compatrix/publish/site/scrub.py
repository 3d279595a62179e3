"""Taking what is private out of rows before they are published."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from compatrix.model.origin import Origin
from compatrix.model.row import FIELDS, Row
from compatrix.results.row_values import values_of
from compatrix.system.redact import printable, without_credentials

# A web address comes first, so that a /home/ in it is matched as the address and kept.
_HOMES = (
    r"(?P<url>https?://[^\s'\"<>]+)"
    r"|(?:/var|/usr|/export)?/(?:home|Users)/[^/\s'\"`:;,<>()\[\]]+"
    r"|[A-Za-z]:\\+Users\\+[^\\\n'\"]+"
    r"|(?:(?<![\w.~-])|(?<=-[IL]))(?:{own})(?![\w.-])"
)


def text_scrubber() -> Callable[[str], str]:
    """A function that removes credentials, home folders and terminal codes from a text."""
    own = {"/root", str(Path.home())} - {"/"}
    homes = re.compile(_HOMES.replace("{own}", "|".join(map(re.escape, sorted(own, reverse=True)))))
    # Every match but an address has one of these, and they are far quicker to look for.
    signs = re.compile("|".join(map(re.escape, ["/home/", "/Users/", "\\Users\\", *own])))

    def scrub(text: str) -> str:
        if not text.replace("\n", "").isprintable():
            text = printable(text)
        text = without_credentials(text)
        return homes.sub(_replacement, text) if signs.search(text) else text

    return scrub


def _replacement(match: re.Match[str]) -> str:
    return match["url"] or "~"


def scrubbed(rows: Sequence[Row]) -> list[Row]:
    """A row that has nothing to remove stays the same object."""
    clean = _Cleaner().clean
    changes: dict[int, dict[str, Any]] = defaultdict(dict)
    # Field by field, since the rows of a cell have few distinct values in most.
    columns = zip(*map(values_of, rows), strict=True)
    for name, column in zip(FIELDS, columns, strict=False):
        if all(clean(value) == value for value in _distinct(column)):
            continue
        for position, value in enumerate(column):
            cleaned = clean(value)
            if cleaned != value:
                changes[position][name] = cleaned
    result = list(rows)
    for position, fields in changes.items():
        result[position] = replace(rows[position], **fields)
    return result


def _distinct(values: Sequence[Any]) -> Iterable[Any]:
    """Those that are not empty. Mappings and lists, which have no hash, are told apart by id."""
    try:
        return set(filter(None, values))
    except TypeError:
        return {id(value): value for value in values if value}.values()


class _Cleaner:
    """Cleans each text and mapping once, so that rows which shared a mapping still do."""

    def __init__(self) -> None:
        self._scrub = functools.cache(text_scrubber())
        # Each entry keeps its original, so that the id cannot be given to another object.
        self._shared: dict[int, tuple[object, Any]] = {}

    def clean(self, value: Any) -> Any:
        # Not isinstance: an outcome is a str too, and must stay an Outcome.
        if type(value) is str:
            return self._scrub(value)
        if not isinstance(value, (dict, list, tuple, Origin)):
            return value
        if id(value) not in self._shared:
            cleaned: Any
            if isinstance(value, dict):
                cleaned = {self._scrub(key): self.clean(item) for key, item in value.items()}
            elif isinstance(value, Origin):
                cleaned = Origin(**self.clean(asdict(value)))
            else:
                cleaned = type(value)(map(self.clean, value))
            self._shared[id(value)] = value, cleaned
        return self._shared[id(value)][1]
