"""Taking what is private out of rows before they are published."""

import functools
import re
from collections.abc import Iterable, Mapping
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


def scrubbed(rows: Iterable[Row]) -> list[Row]:
    own = {"/root", str(Path.home())} - {"/"}
    homes = re.compile(_HOMES.replace("{own}", "|".join(map(re.escape, sorted(own, reverse=True)))))
    # Each entry keeps its original, so that the id cannot be given to another object.
    shared: dict[int, tuple[object, Any]] = {}

    @functools.lru_cache(maxsize=65536)
    def text(value: str) -> str:
        value = without_credentials(printable(value))
        return homes.sub(lambda match: match["url"] or "~", value) if _has_path(value) else value

    def clean(value: Any) -> Any:
        if isinstance(value, str):
            return text(value)
        if not isinstance(value, dict | list | tuple):
            return value
        if not value:
            return _NO_ENTRIES if isinstance(value, dict) else ()
        if id(value) not in shared:
            if isinstance(value, dict):
                shared[id(value)] = value, {text(k): clean(v) for k, v in value.items()}
            else:
                shared[id(value)] = value, [clean(item) for item in value]
        return shared[id(value)][1]

    return [Row(**{name: clean(getattr(row, name)) for name in FIELDS}) for row in rows]


def _has_path(text: str) -> bool:
    return "/" in text or "\\" in text
