"""Taking what is private out of rows before they are published."""

import functools
import itertools
import operator
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from typing import Any

from compatrix.model.origin import Origin
from compatrix.model.row import FIELDS, Row
from compatrix.results.database import column_types
from compatrix.system.redact import each_text, printable, without_credentials

# A web address comes first, so that a /home/ in it is matched as the address and kept.
_HOMES = (
    r"(?P<url>https?://[^\s'\"<>]+)"
    r"|(?:/var|/usr|/export)?/(?:home|Users)/[^/\s'\"`:;,<>()\[\]]+"
    r"|[A-Za-z]:\\+Users\\+[^\\\n'\"]+"
    r"|(?:(?<![\w.~-])|(?<=-[IL]))(?:{own})(?![\w.-])"
)
_PLAIN_BYTES = bytes(range(0x20, 0x7F)) + b"\n\t"
_NOT_TEXT = ("schema", "known", "seconds", "peak_memory")
_GETTERS = {name: operator.attrgetter(name) for name in FIELDS if name not in _NOT_TEXT}
_TEXTS = {name for name, kind in column_types().items() if kind == "VARCHAR"}


def text_scrubber() -> Callable[[str], str]:
    """A function that removes credentials, home folders and terminal codes from a text."""
    return _scrubber(os.path.expanduser("~"))


@functools.cache
def _scrubber(home: str) -> Callable[[str], str]:
    own = {"/root", home} - {"/"}
    homes = re.compile(_HOMES.replace("{own}", "|".join(map(re.escape, sorted(own, reverse=True)))))
    # Every match but an address has one of these, and they are far quicker to look for.
    signs = ("/home/", "/Users/", "\\Users\\", *own)

    def scrub(text: str) -> str:
        if text.encode(errors="surrogatepass").translate(None, _PLAIN_BYTES):
            text = printable(text)
        text = without_credentials(text)
        return homes.sub(_replacement, text) if any(map(text.__contains__, signs)) else text

    return scrub


def _replacement(match: re.Match[str]) -> str:
    return match["url"] or "~"


def scrubbed(rows: Sequence[Row]) -> list[Row]:
    """A row that has nothing to remove stays the same object."""
    scrub = text_scrubber()
    changes: dict[int, dict[str, Any]] = defaultdict(dict)
    for name, value_of in _GETTERS.items():
        # Field by field, since most have nothing to remove in any row.
        values = filter(None, map(value_of, rows))
        if name in _TEXTS:
            texts = set(values)
        elif name == "metrics":
            texts = set(itertools.chain.from_iterable(values))
        else:
            texts = set()
            _collect_texts({id(value): value for value in values}.values(), texts)
        if not texts:
            continue
        together = "\n".join(texts)
        if scrub(together) == together:
            continue
        clean = functools.cache(scrub)
        previous = cleaned = None
        for position, value in enumerate(map(value_of, rows)):
            # Rows that shared a mapping still do.
            if value is not previous:
                previous, cleaned = value, _cleaned(clean, value)
            if cleaned != value:
                changes[position][name] = cleaned
    result = list(rows)
    for position, fields in changes.items():
        result[position] = replace(rows[position], **fields)
    return result


def _collect_texts(values: Iterable[Any], texts: set[str]) -> None:
    for value in values:
        if isinstance(value, str):
            texts.add(value)
        elif isinstance(value, dict):
            texts.update(value)
            _collect_texts(value.values(), texts)
        elif isinstance(value, (list, tuple)):
            _collect_texts(value, texts)
        elif isinstance(value, Origin):
            _collect_texts(vars(value).values(), texts)


def _cleaned(clean: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, Origin):
        return Origin(**each_text(clean, asdict(value)))
    return each_text(clean, value)
