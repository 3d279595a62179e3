"""The reporter's stack, from what the report states and what the index had on its date.

Only index pages and metadata are read. Solving could build a package that a stranger named.
"""

import contextlib
import datetime
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.answers.repro.code import Script
from compatrix.answers.repro.facts import Stated
from compatrix.envs.versions import in_range
from compatrix.errors import InputError
from compatrix.model import axes
from compatrix.model.names import WELL_KNOWN, package_name
from compatrix.sources import distinfo
from compatrix.sources.pypi.index import Index
from compatrix.sources.pypi.tags import installable, wheel_for
from compatrix.system import machine

# A release's wheels and its companions' releases arrive over some days.
_SETTLING = datetime.timedelta(days=7)
_EARLIER_SERIES = 3
#: Used by a package that does not declare them, and never imported by the script.
_IMPLIED = {
    # Before Python 3.12 every environment had setuptools, and torch 1.10 cannot import without it.
    r"\btorch\b": ("numpy", "setuptools"),
    r"torch\.onnx|from torch import .*onnx": ("onnx",),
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
    others: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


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
        for version in _fitting(index, name, "latest", None)[-1:]:
            stack.newest[name] = version
    python = _python_for(index, stack.newest, sys.version_info.minor)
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
    return stack


def _other_releases(
    index: Index, stack: Rebuilt, known: Known, day: datetime.date
) -> list[tuple[str, str]]:
    """Of the script's main package: the recent ones whose numbers are in the report's prose.

    Then the series before the newest, since someone who states no version often has an old one.
    """
    subjects = [name for name in stack.imported if name != "numpy"] or stack.imported
    if not subjects:
        return []
    name = subjects[0]
    series = in_range(index.releases(name), axes.Range("", "minor"), str(day))
    recent = series[-1 - _EARLIER_SERIES :]
    versions = []
    for number in known.numbers:
        if any(Version(number).release[:2] == Version(one).release[:2] for one in recent):
            versions += _fitting(index, name, number, day)[-1:]
    if not any(subject in known.versions for subject in subjects):
        versions += reversed(recent[:-1])
    tried = _fitting(index, name, stack.reported[name], day)[-1:]
    found = []
    for version in dict.fromkeys(versions):
        files = [file for file in index.files(name) if file.version == Version(version)]
        if version not in tried and installable(files, machine.subdir(), stack.reported["python"]):
            found.append((name, version))
    return found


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
        first = {Version(version) for version in _fitting(index, name, value, None)[:1]}
        for_first = [file for file in index.files(name) if file.version in first]
        uploads = [file.published.date() for file in for_first if file.published]
        if uploads:
            days.append(min(uploads))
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
    return min(max(days) + _SETTLING, today)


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
    # 3.N came out in October of 2011 + N, and wheels for it take up to a year to follow.
    year = (day - datetime.timedelta(days=304)).year - 1
    releases = {}
    for name in stack.imported:
        value = versions[name].value if name in versions else "latest"
        # Beside another package, numpy is whichever one fits.
        if name in versions or name != "numpy" or len(stack.imported) == 1:
            for version in _fitting(index, name, value, day)[-1:]:
                releases[name] = version
    return _python_for(index, releases, max(8, min(year - 2011, sys.version_info.minor)))


def _python_for(index: Index, versions: Mapping[str, str], likeliest: int) -> str:
    """That Python, or the first later or else earlier one for which the releases have wheels.

    On a Python that a package has dropped, its newest release is one from before the bug or fix.
    """
    releases = []
    for name, version in versions.items():
        releases.append([file for file in index.files(name) if file.version == Version(version)])
    for minor in (*range(likeliest, likeliest + 5), *range(likeliest - 1, 7, -1)):
        if all(installable(files, machine.subdir(), f"3.{minor}") for files in releases):
            return f"3.{minor}"
    return f"3.{likeliest}"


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
    seen = set(pending)
    while pending and any(axes.is_package(name) and name not in seen for name in stated):
        name = pending.pop()
        value = chosen.get(name) or (stated[name].value if name in stated else "auto")
        versions = _fitting(index, name, value, day) or _fitting(index, name, "auto", day)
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
