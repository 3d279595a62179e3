"""The reporter's stack, from what the report states and what the index had on its date.

Only index pages and metadata are read. Solving could build a package that a stranger named.
"""

import contextlib
import datetime
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.answers.repro.code import Script
from compatrix.answers.repro.facts import Stated
from compatrix.answers.repro.releases import (
    SETTLING,
    OtherRelease,
    earlier_series,
    fitting,
    likeliest_python,
    near_stacks,
    next_series,
    other_release,
    published,
    python_for,
    recent_among,
)
from compatrix.errors import InputError
from compatrix.model import axes
from compatrix.model.names import WELL_KNOWN, package_name
from compatrix.sources import distinfo
from compatrix.sources.pypi.index import Index
from compatrix.sources.pypi.tags import wheel_for
from compatrix.system import machine

#: Used by a package that does not declare them, and never imported by the script.
_IMPLIED = {
    # Before Python 3.12 every environment had setuptools, and torch 1.10 cannot import without it.
    r"\btorch\b": ("numpy", "setuptools"),
    r"torch\.onnx|from torch import .*onnx": ("onnx",),
    # It runs a function on ONNX Runtime.
    r"@(onnxscript\.)?script\b": ("onnxruntime",),
    r"dynamo\s*=\s*True|dynamo_export": ("onnxscript",),
    r"onnxruntime(\.| import .*)(quantization|tools|transformers)": ("onnx",),
}
#: Packages such as sympy work in another way when one of these is installed. A reporter nearly
#: always has the first, and has the others if the report names them.
_OPTIONAL = ("numpy", "scipy", "matplotlib", "gmpy2", "python-flint")


@dataclass(frozen=True)
class Known:
    """What the report and the user say of one environment."""

    versions: Mapping[str, Stated]
    date: datetime.date | None
    #: Packages that the user has added.
    added: Sequence[str]
    #: A module that the reporter lacked.
    lacked: str | None
    #: The report's words.
    words: Collection[str]
    #: The numbers in its prose that may be versions, whatever is said of them.
    numbers: Sequence[str]
    #: The report speaks of the development branch.
    on_main: bool


@dataclass
class Rebuilt:
    """The reporter's cell and today's, as axis values."""

    reported: dict[str, str] = field(default_factory=dict)
    today: dict[str, str] = field(default_factory=dict)
    #: The packages that the script imports.
    imported: list[str] = field(default_factory=list)
    #: The newest release of each of those.
    newest: dict[str, str] = field(default_factory=dict)
    #: Why a value of the reporter's cell is a guess.
    guessed: dict[str, str] = field(default_factory=dict)
    #: Packages to add, with the reporter's values, if the bug does not show without them.
    optional: dict[str, str] = field(default_factory=dict)
    #: Other releases that the reporter may have had, to try if the bug does not show.
    others: list[OtherRelease] = field(default_factory=list)
    #: Changes to the reporter's cell, to try if it cannot be installed.
    near: list[dict[str, str]] = field(default_factory=list)
    #: Releases of onnx to fall back on, if ONNX Runtime refuses the models of a cell's own.
    onnx_before_reported: list[str] = field(default_factory=list)
    onnx_before_today: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def subjects(self) -> list[str]:
        """The packages that the report may be about. Beside another, numpy is only a tool."""
        return [name for name in self.imported if name != "numpy"] or self.imported

    @property
    def main_package(self) -> str | None:
        return "onnxruntime" if "onnxruntime" in self.imported else next(iter(self.subjects), None)

    @property
    def is_sure(self) -> bool:
        """Whether the report leaves no doubt of the version of one of those."""
        return any(name not in self.guessed for name in self.subjects)

    def corrected(self, values: Mapping[str, str], why: str) -> "Rebuilt":
        """With other guesses in the reporter's cell."""
        guessed = self.guessed | dict.fromkeys(values, why)
        return replace(self, reported={**self.reported, **values}, guessed=guessed)


def rebuild(index: Index, script: Script, known: Known) -> Rebuilt:
    stack, stated = Rebuilt(), known.versions
    _find_imported(stack, script, known)
    implied = []
    for pattern, needs in _IMPLIED.items():
        if re.search(pattern, script.source):
            implied += [name for name in needs if name != known.lacked]
    names = list(dict.fromkeys([*stack.imported, *known.added, *implied]))
    for name in names:
        if not index.releases(name):
            raise InputError(f"the script needs {name}, and the index has no such package")

    today = datetime.datetime.now(datetime.UTC).date()
    values = {name: stated[name].value for name in names if name in stated}
    day = _day(index, stack, values, known.date, today)
    stack.reported = {"python": _python(index, stack, stated, day), "as-of": str(day)}
    for name in stack.imported:
        for version in fitting(index, name, "latest", None)[-1:]:
            stack.newest[name] = version
    # On an earlier Python than the reporter's, a bug that needs theirs would seem fixed.
    stated_minor = 0 if "python" in stack.guessed else Version(stack.reported["python"]).minor
    running = max(sys.version_info.minor, stated_minor)
    python = python_for(index, stack.newest, running) or f"3.{running}"
    stack.today = {"python": python, "as-of": str(today)}
    for name in names:
        stack.reported[name] = _value(index, stack, name, stated.get(name), day)
        # The newest numpy would conflict with a package that caps it.
        stack.today[name] = "latest" if name in stack.imported and name != "numpy" else "auto"
    for name in _beneath(index, stack.reported, stated, day):
        stack.reported[name] = _value(index, stack, name, stated[name], day)
        stack.today[name] = "auto"
    if "onnx" in implied and "torch" in names:
        # The default exporter has come to need it.
        stack.today.setdefault("onnxscript", "auto")
    for name in _OPTIONAL:
        likely = name == _OPTIONAL[0] or name in known.words
        if likely and name not in (*stack.reported, known.lacked) and index.releases(name):
            stack.optional[name] = _value(index, Rebuilt(), name, stated.get(name), day)
    stack.others = _other_releases(index, stack, known, day)
    if stack.main_package:
        stack.near = near_stacks(index, stack.main_package, stack.reported, day)
    if "onnxruntime" in names and "onnx" in names:
        stack.onnx_before_today = earlier_series(index, "onnx", today)
        if "onnx" in stack.guessed:
            stack.onnx_before_reported = earlier_series(index, "onnx", day)
    return stack


def _other_releases(
    index: Index, stack: Rebuilt, known: Known, day: datetime.date
) -> list[OtherRelease]:
    """Of the script's main package: the recent ones whose numbers are in the report's prose.

    Then the next, for someone on the main branch, or the series before the newest, since someone
    who states no version often has an old one.
    """
    name = stack.main_package
    if name is None:
        return []
    versions = recent_among(index, name, known.numbers, day)
    is_nightly = name in known.versions and stack.reported[name] == "latest"
    if is_nightly or (name in stack.guessed and known.on_main):
        versions += next_series(index, name, day)
    elif not any(subject in known.versions for subject in stack.subjects):
        versions += earlier_series(index, name, day)
    tried = fitting(index, name, stack.reported[name], day)[-1:]
    untried = [version for version in dict.fromkeys(versions) if version not in tried]
    others = [other_release(index, name, version, stack.reported) for version in untried]
    return list(filter(None, others))


def _find_imported(stack: Rebuilt, script: Script, known: Known) -> None:
    for module in script.modules:
        name = WELL_KNOWN.get(module, package_name(module))
        if module in (*WELL_KNOWN, "matplotlib") or name in (*known.versions, *known.added):
            stack.imported.append(name)
        else:
            # It may be the reporter's own file, and a package of that name anybody's.
            stack.notes.append(
                f"The script imports {module}, which the report does not list as a package; "
                f"if it is one, add --axis {name}=auto."
            )


def _day(
    index: Index,
    stack: Rebuilt,
    values: Mapping[str, str],
    date: datetime.date | None,
    today: datetime.date,
) -> datetime.date:
    """The report's date, unless a version that it names came out later."""
    days: list[datetime.date] = []
    for name, value in values.items():
        for first in fitting(index, name, value, None)[:1]:
            days += filter(None, [published(index, name, first)])
        nightly = re.search(r"dev(20\d{6})", value)
        if nightly:
            with contextlib.suppress(ValueError):
                days.append(datetime.date.fromisoformat(nightly[1]))
    if date and all(day <= date for day in days):
        return min(date, today)
    if not days:
        stack.guessed["as-of"] = "the report has no date"
        return today
    stack.guessed["as-of"] = "a week after the newest release that the report names"
    return min(max(days) + SETTLING, today)


def _python(
    index: Index, stack: Rebuilt, versions: Mapping[str, Stated], day: datetime.date
) -> str:
    stated = versions.get("python")
    if stated and stated.value.startswith("3.") and Version(stated.value).minor >= 8:
        return f"3.{Version(stated.value).minor}"
    if stated:
        stack.guessed["python"] = f"the report's {stated.value} is too old for compatrix"
        return "3.8"
    stack.guessed["python"] = "not stated"
    releases = {}
    for name in stack.imported:
        value = versions[name].value if name in versions else "latest"
        # Beside another package, numpy is whichever one fits.
        if name in versions or name != "numpy" or len(stack.imported) == 1:
            for version in fitting(index, name, value, day)[-1:]:
                releases[name] = version
    likeliest = likeliest_python(day)
    return python_for(index, releases, likeliest) or f"3.{likeliest}"


def _value(
    index: Index, stack: Rebuilt, name: str, stated: Stated | None, day: datetime.date
) -> str:
    if stated is None:
        stack.guessed[name] = f"not stated, so as on {day}"
        return "auto"
    versions = fitting(index, name, stated.value, day)
    if not versions:
        stack.guessed[name] = f"the index has no {stated.value}, so the newest on {day}"
        return "latest"
    if stated.doubt or len(versions) > 1:
        stack.guessed[name] = stated.doubt or f"the newest {stated.value}.x on {day}"
    return versions[-1]


def _beneath(
    index: Index, chosen: Mapping[str, str], stated: Mapping[str, Stated], day: datetime.date
) -> list[str]:
    """The stated packages that the script's own depend on. A long listing holds many others."""
    pending = [name for name in chosen if axes.is_package(name)]
    seen = set(pending)
    while pending and any(axes.is_package(name) and name not in seen for name in stated):
        name = pending.pop()
        value = chosen.get(name) or (stated[name].value if name in stated else "auto")
        versions = fitting(index, name, value, day) or fitting(index, name, "auto", day)
        wanted = SpecifierSet(f"=={versions[-1]}" if versions else "<0")
        files = [file for file in index.files(name) if wanted.contains(file.version, True)]
        wheel = wheel_for(files, machine.subdir(), chosen["python"])
        if not wheel:
            continue
        for needed in distinfo.dependencies(index.metadata(wheel)):
            # torch pins its GPU libraries exactly, and they depend on the reporter's build.
            gpu = needed.name.startswith(("nvidia-", "cuda-", "triton"))
            if needed.name not in seen and "extra" not in needed.marker and not gpu:
                seen.add(needed.name)
                pending.append(needed.name)
    return sorted(name for name in seen - chosen.keys() if name in stated)
