"""The reporter's stack, from what the report states and what the index had on its date.

Only index pages and metadata are read. Solving could build a package that a stranger named.
"""

import datetime
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.answers.repro.facts import Stated
from compatrix.answers.repro.scripts import Script
from compatrix.envs.versions import in_range
from compatrix.errors import InputError
from compatrix.model import axes
from compatrix.model.names import WELL_KNOWN, package_name
from compatrix.sources import distinfo
from compatrix.sources.pypi.edits import wheel_for
from compatrix.sources.pypi.index import Index
from compatrix.system import machine

# A release's wheels and its companions' releases arrive over some days.
_SETTLING = datetime.timedelta(days=7)
#: Used by a package that does not declare them, and never imported by the script.
_IMPLIED = {
    # Before Python 3.12 every environment had setuptools, and torch 1.10 cannot import without it.
    r"\btorch\b": ("numpy", "setuptools"),
    r"torch\.onnx|from torch import .*onnx": ("onnx",),
    r"dynamo\s*=\s*True|dynamo_export": ("onnxscript",),
    r"onnxruntime(\.| import .*)(quantization|tools|transformers)": ("onnx",),
}


@dataclass
class Rebuilt:
    #: The reporter's cell and today's, as axis values.
    reported: dict[str, str] = field(default_factory=dict)
    today: dict[str, str] = field(default_factory=dict)
    #: Why a value of the reporter's cell is a guess.
    guessed: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def rebuild(
    index: Index,
    script: Script,
    stated: Mapping[str, Stated],
    date: datetime.date | None,
    given: Sequence[str],
    missing: str | None,
) -> Rebuilt:
    """`given` names packages that the user has added, `missing` a module the reporter lacked."""
    stack, today = Rebuilt(), datetime.datetime.now(datetime.UTC).date()
    imported = []
    for module in script.modules:
        name = WELL_KNOWN.get(module, package_name(module))
        if module in WELL_KNOWN or name in stated or name in given:
            imported.append(name)
        else:
            # It may be the reporter's own file, and a package of that name anybody's.
            stack.notes.append(
                f"The script imports {module}, which the report does not list as a package; "
                f"if it is one, add --axis {name}=auto."
            )
    implied = [n for key, ns in _IMPLIED.items() if re.search(key, script.source) for n in ns]
    implied = [name for name in implied if name != missing]
    names = list(dict.fromkeys([*imported, *given, *implied]))
    for name in names:
        if not index.releases(name):
            raise InputError(f"the script needs {name}, and the index has no such package")
    day = _day(index, stack, {n: stated[n].value for n in names if n in stated}, date, today)
    python = _python(stack, stated.get("python"), day)
    stack.reported = {"python": python, "as-of": str(day)}
    stack.today = {"python": f"3.{sys.version_info.minor}", "as-of": str(today)}
    for name in names:
        stack.reported[name] = _value(index, stack, name, stated.get(name), day)
        stack.today[name] = "latest" if name in imported and name != "numpy" else "auto"
    for name in _beneath(index, stack.reported, stated, day):
        stack.reported[name], stack.today[name] = (
            _value(index, stack, name, stated[name], day),
            "auto",
        )
    if "onnx" in implied and "torch" in names:
        # The default exporter has come to need it.
        stack.today.setdefault("onnxscript", "auto")
    return stack


def _fitting(index: Index, name: str, value: str, day: datetime.date | None) -> list[str]:
    """The releases that a value can mean. Only an exact one may have been yanked."""
    value = value.partition("+")[0]
    if value not in axes.SYMBOLS and not axes.is_series(value):
        return [value] if any(r.version == Version(value) for r in index.releases(name)) else []
    wanted = axes.Range(axes.as_specifier(value), "release")
    return in_range(index.releases(name), wanted, str(day) if day else None)


def _day(
    index: Index,
    stack: Rebuilt,
    values: Mapping[str, str],
    date: datetime.date | None,
    today: datetime.date,
) -> datetime.date:
    """The report's date, unless a version that it names came out later."""
    days = []
    for name, value in values.items():
        first = {*map(Version, _fitting(index, name, value, None)[:1])}
        times = [file.published for file in index.files(name) if file.version in first]
        days += [min(time.date() for time in times if time)] if any(times) else []
        if nightly := re.search(r"dev(20\d\d)(0[1-9]|1[012])([012][1-8])", value):
            days.append(datetime.date(*map(int, nightly.groups())))
    if date and all(day <= date for day in days):
        return min(date, today)
    stack.guessed["as-of"] = (
        "a week after the newest release that the report names"
        if days
        else "the report has no date"
    )
    return min(max(days) + _SETTLING, today) if days else today


def _python(stack: Rebuilt, stated: Stated | None, day: datetime.date) -> str:
    if stated and (minor := Version(stated.value).minor) >= 8 and stated.value.startswith("3."):
        return f"3.{minor}"
    if stated:
        stack.guessed["python"] = f"the report's {stated.value} is too old for compatrix"
        return "3.8"
    stack.guessed["python"] = "not stated"
    # 3.N came out in October of 2011 + N, and wheels for it take up to a year to follow.
    year = (day - datetime.timedelta(days=304)).year - 1
    return f"3.{max(8, min(year - 2011, sys.version_info.minor))}"


def _value(
    index: Index, stack: Rebuilt, name: str, stated: Stated | None, day: datetime.date
) -> str:
    if stated is None:
        stack.guessed[name] = f"not stated, so as on {day}"
        return "auto"
    fitting = _fitting(index, name, stated.value, day)
    if not fitting:
        stack.guessed[name] = f"the index has no {stated.value}, so the newest on {day}"
        return "latest"
    if stated.doubt or len(fitting) > 1:
        stack.guessed[name] = stated.doubt or f"the newest {stated.value}.x on {day}"
    return fitting[-1]


def _beneath(
    index: Index, chosen: Mapping[str, str], stated: Mapping[str, Stated], day: datetime.date
) -> list[str]:
    """The stated packages that the script's own depend on. A long listing holds many others."""
    pending = [name for name in chosen if axes.is_package(name)]
    seen, found = set(pending), list[str]()
    while pending and any(axes.is_package(name) and name not in seen for name in stated):
        name = pending.pop()
        value = chosen.get(name) or (stated[name].value if name in stated else "auto")
        versions = _fitting(index, name, value, day) or _fitting(index, name, "auto", day)
        wanted = SpecifierSet(f"=={versions[-1]}" if versions else "<0")
        files = [file for file in index.files(name) if wanted.contains(file.version, True)]
        if not (wheel := wheel_for(files, machine.subdir(), chosen["python"])):
            continue
        for needed in distinfo.dependencies(index.metadata(wheel)):
            # torch pins its GPU libraries exactly, and they depend on the reporter's build.
            gpu = needed.name.startswith(("nvidia-", "cuda-", "triton"))
            if needed.name not in seen and "extra" not in needed.marker and not gpu:
                seen.add(needed.name)
                pending.append(needed.name)
                found += [needed.name] if needed.name in stated else []
    return sorted(found)
