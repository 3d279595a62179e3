"""Lists of installed packages, as pip, uv, conda and `collect_env` print them."""

import re
from dataclasses import dataclass

from packaging.version import Version

from compatrix.model.names import package_name

_NAME = r"(?P<name>[A-Za-z0-9](?:[A-Za-z0-9._-]*[A-Za-z0-9])?)"
_VERSION = r"(?P<version>[vV]?\d[\w.+!]*)"
_PINNED = re.compile(
    rf"{_NAME}(?:\[[^\]]*\])?\s*={{1,3}}\s*{_VERSION}(?:=\S+)?\s*(?:;(?P<marker>.*?))?"
    r"(?:\s*--hash\S*(?: sha\S+)?)*\s*\\?"
)
_COLUMNS = re.compile(rf"{_NAME}\s+{_VERSION}(?:\s+\S+){{0,2}}")
_PREFIX = re.compile(r"^(\[(pip3?|conda)\]|[-+*] )\s*")


@dataclass(frozen=True)
class Entry:
    name: str
    version: str
    marker: str = ""
    #: Written as columns, which a line of prose can also look like.
    tabular: bool = False


def read_entry(line: str) -> Entry | None:
    text = _PREFIX.sub("", re.sub(r"(^|\s)#.*", "", line.replace("\xa0", " ")).strip())
    pinned = _PINNED.fullmatch(text) if len(text) < 20_000 else None
    match = pinned or _COLUMNS.fullmatch(text)
    if not match:
        return None
    try:
        version = Version(match["version"])
    except ValueError:
        return None
    marker = (pinned["marker"] or "").strip() if pinned else ""
    return Entry(package_name(match["name"]), str(version), marker, tabular=not pinned)
