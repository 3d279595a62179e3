"""In whose code an error arose: the case's own, or that of an installed package."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from compatrix.answers.faults import Fault, missing_name

#: A frame as Python prints it, or as pytest does. A warning's place looks like the second.
_FRAME = re.compile(
    r'(?m)^[E|\s]*File "(?P<file>[^"]+)", line \d+(?:,? in (?P<function>\S+))?'
    r"|^(?P<pytest_file>(?:[./$].*?|\S+)\.py):\d+:(?! \w*Warning:)(?: in (?P<pytest_function>\S+))?"
)
#: What a crash or a hang prints before each thread's frames. The main thread is the last.
_DUMP = re.compile(r"hread 0x.*\(most recent call first\)")
_INSTALLED = re.compile(r"site-packages/(\w+)")
_STANDARD = re.compile(r"/lib/python3\.\d+/")


@dataclass(frozen=True)
class Frame:
    #: The installed top-level module that it is in. Empty for the case's own code.
    module: str
    #: These two are empty where the traceback does not name the function.
    function: str
    code: str


@dataclass(frozen=True)
class Culprit:
    name: str
    #: Whether its own code has a name that is lost, so that it fails for any caller.
    uses_lost_name: bool
    #: Whether it failed while it was imported. Otherwise its caller may have passed a bad value.
    is_on_import: bool


def frames(log: str) -> list[Frame]:
    """The innermost last, without the standard library's and those of generated or Cython code."""
    *before_dump, traceback = _DUMP.split(log.partition("\n--- Captured")[0])
    found = []
    for match in _FRAME.finditer(traceback):
        file = match["file"] or match["pytest_file"]
        function, code = match["function"] or match["pytest_function"] or "", ""
        if function:
            code = traceback[match.end() : match.end() + 1000].strip().partition("\n")[0]
        installed = _INSTALLED.search(file)
        if installed:
            found.append(Frame(installed[1], function, code))
        elif file.endswith(".py") and not _STANDARD.search(file):
            found.append(Frame("", function, code))
    return found[::-1] if before_dump else found


def culprit_of(fault: Fault, package: str, owners: Mapping[str, str]) -> Culprit | None:
    """`owners` gives the package of each top-level module, for `package` and those that need it."""
    found, is_on_import, code = None, False, ""
    for frame in frames(fault.rows[0].log):
        owner = owners.get(frame.module)
        if owner == package:
            continue
        if owner != found:
            found, is_on_import = owner, False
        is_on_import |= frame.function == "<module>"
        code = frame.code
    if found is None:
        return None
    # A loader that looks up whatever name it is given does not have that name in its code.
    lost = missing_name(fault.cause).split(".")
    uses_lost_name = owners.get(lost[0]) == package and lost[-1] in re.findall(r"\w+", code)
    return Culprit(found, uses_lost_name, is_on_import)
