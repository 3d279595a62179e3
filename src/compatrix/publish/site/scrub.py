"""Taking what is private out of rows before they are published."""

import functools
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from compatrix.model.row import FIELDS, Row
from compatrix.system.redact import printable, without_credentials

# A web address comes first, so that a /home/ in it is matched as the address and kept.
_HOMES = (
    r"(?P<url>https?://[^\s'\"<>]+)"
    r"|(?:/var|/usr|/export)?/(?:home|Users)/[^/\s'\"`:;,<>()\[\]]+"
    r"|[A-Za-z]:\\+Users\\+[^\\\n'\"]+"
    r"|(?:(?<![\w.~-])|(?<=-[IL]))(?:{own})(?![\w.-])"
)
# Later steps do their work once for each mapping that rows share.
_NO_ENTRIES: Mapping[str, Any] = {}


def text_scrubber() -> Callable[[str], str]:
    """A function that removes credentials, home folders and terminal codes from a text."""
    own = {"/root", str(Path.home())} - {"/"}
    homes = re.compile(_HOMES.replace("{own}", "|".join(map(re.escape, sorted(own, reverse=True)))))

    @functools.lru_cache(maxsize=65536)
    def scrub(text: str) -> str:
        text = without_credentials(printable(text))
        if "/" not in text and "\\" not in text:
            return text
        return homes.sub(_replacement, text)

    return scrub


def _replacement(match: re.Match[str]) -> str:
    return match["url"] or "~"


def scrubbed(rows: Iterable[Row]) -> list[Row]:
    scrub = text_scrubber()
    # Each entry keeps its original, so that the id cannot be given to another object.
    shared: dict[int, tuple[object, Any]] = {}

    def clean(value: Any) -> Any:
        # Not isinstance: an outcome is a str too, and must stay an Outcome.
        if type(value) is str:
            return scrub(value)
        if not isinstance(value, (dict, list, tuple)):
            return value
        if not value:
            return _NO_ENTRIES if isinstance(value, dict) else ()
        if id(value) not in shared:
            if isinstance(value, dict):
                shared[id(value)] = value, {scrub(k): clean(v) for k, v in value.items()}
            else:
                shared[id(value)] = value, [clean(item) for item in value]
        return shared[id(value)][1]

    return [Row(**{name: clean(getattr(row, name)) for name in FIELDS}) for row in rows]
