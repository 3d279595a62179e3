"""The packages that an error names. A hint is a guess, and proves nothing."""

import re
from collections.abc import Collection, Iterable

from compatrix.answers.faults import Fault
from compatrix.model.names import WELL_KNOWN, package_name
from compatrix.model.row import Row

_WORD = re.compile(r"[A-Za-z_][\w-]*")
_FRAME = re.compile(r"site-packages/(\w+)")
_MODULES = {**WELL_KNOWN, "np": "numpy", "pd": "pandas", "attr": "attrs"}
#: These are in every traceback, whatever failed.
_TEST_TOOLS = ("pytest", "pluggy")


def packages_in(text: str, names: Collection[str]) -> set[str]:
    """Those that a solver's message speaks of."""
    return set(map(package_name, _WORD.findall(text))).intersection(names)


def named_in(fault: Fault, names: Collection[str]) -> list[str]:
    """The likeliest first: those in its message, then its frames and its log from the end."""
    log = fault.rows[0].log
    in_log = []
    for word in (*reversed(_FRAME.findall(log)), *reversed(_WORD.findall(log))):
        if word.lstrip("_") not in _TEST_TOOLS:
            in_log.append(word)
    return _packages([*_WORD.findall(fault.cause), *in_log], names)


def named_by(rows: Iterable[Row], names: Collection[str]) -> set[str]:
    """Those that the rows' causes speak of, by the package's name or by its module's."""
    return set(_packages(_WORD.findall(" ".join(row.cause or "" for row in rows)), names))


def _packages(words: Iterable[str], names: Collection[str]) -> list[str]:
    found = []
    for word in dict.fromkeys(words):
        name = package_name(word.strip("_"))
        for spelling in (name, _MODULES.get(word), f"python-{name}", f"py{name}"):
            if spelling and spelling in names and spelling not in found:
                found.append(spelling)
                break
    return found
