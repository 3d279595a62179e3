"""The packages that an error names. A hint only chooses what is tried first."""

import re
from collections.abc import Collection

from compatrix.answers.faults import Fault
from compatrix.model.names import WELL_KNOWN, package_name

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
    found = []
    for word in dict.fromkeys([*_WORD.findall(fault.cause), *in_log]):
        name = package_name(word.strip("_"))
        for spelling in (name, _MODULES.get(word), f"python-{name}", f"py{name}"):
            if spelling and spelling in names and spelling not in found:
                found.append(spelling)
                break
    return found
