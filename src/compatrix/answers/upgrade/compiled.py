"""What a compiled requirements file shows of how it was made, whatever its header says."""

import re
from collections.abc import Mapping

from packaging.markers import Marker

from compatrix.model.markers import holds

_TOP = re.compile(r"(?:#.*\n)*")
_COMMAND = re.compile(r"by .*the following command:\n(?:#\n)?# +(.+)")
_MARKED = re.compile(r"(?m)^(\w[\w.-]*)(?:\[.*\])? *== *([^\s;]+) *;([^#\\\n]+?)(?= --|[#\\\n]|\Z)")
_EXCLUDED = re.compile(r"(?m)^# The following packages .*:\n((?:# [\w.-]+(?:\n|\Z))+)")
_PYTHON = re.compile(r"python(?:_full)?_version *(<=?|==) *['\"]3\.(\d+)")


def with_top_of(old: str, new: str) -> str:
    """The new text, under the comments that the old one starts with."""
    old_top, new_top = _TOP.match(old), _TOP.match(new)
    assert old_top and new_top
    return old_top[0] + new[new_top.end() :]


def custom_command(text: str) -> str:
    """What the header says to run, as `make lock`."""
    found = _COMMAND.search(text)
    return found[1].strip() if found else ""


def excluded(text: str) -> list[str]:
    """The packages that were solved for and left out."""
    found = _EXCLUDED.search(text)
    return found[1].replace("#", "").split() if found else []


def has_markers(text: str) -> bool:
    return bool(_MARKED.search(text))


def foreign_pins(text: str, axes: Mapping[str, str]) -> set[str]:
    """The packages that have a pin for another platform or Python than this."""
    names = set()
    for name, _, marker in _MARKED.findall(text):
        if not holds(Marker(marker.strip()), axes["platform"], axes["python"]):
            names.add(name)
    return names


def oldest_python(text: str, python: str) -> str:
    """The oldest that its markers provide for, or else `python`."""
    minors = [int(python.split(".")[1])]
    for operator, minor in _PYTHON.findall(text):
        minors.append(int(minor) - 1 if operator == "<" else int(minor))
    return f"3.{min(minors)}"


def layout_flags(text: str) -> list[str]:
    flags = []
    if "# via" not in text:
        flags.append("--no-annotate")
    elif re.search(r"(?m)^\w.*# via", text):
        flags.append("--annotation-style=line")
    if re.search(r"(?m)^[\w.-]+\[.*\]==", text):
        flags.append("--no-strip-extras")
    return flags


def named_inputs(text: str) -> list[tuple[str, str]]:
    """Each `-r`, `-c` or `--override` in its annotations, with the file."""
    return list(
        dict.fromkeys(re.findall(r"(?m)(?:# via|#  |,) (-[rc]|--override) ([^\s,]+)", text))
    )
