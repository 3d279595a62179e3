"""The reporter's stack, from what the report states and what the index had on its date.

Only index pages and metadata are read. Solving could build a package that a stranger named.
"""

import datetime
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from compatrix.answers.repro import facts
from compatrix.answers.repro.code import Script
from compatrix.answers.repro.facts import Day, Stated, Versions
from compatrix.answers.repro.report import Report
from compatrix.answers.repro.scripts import joined
from compatrix.envs.versions import in_range
from compatrix.errors import InputError
from compatrix.model import axes
from compatrix.model.names import WELL_KNOWN, package_name
from compatrix.sources import distinfo
from compatrix.sources.pypi.index import File, Index
from compatrix.sources.pypi.settings import read_settings
from compatrix.sources.pypi.tags import installable, wheel_for
from compatrix.system import machine

#: Used by a package that does not declare them, and never imported by the script.
_IMPLIED = {
    # Before Python 3.12 every environment had setuptools, and torch 1.10 cannot import without it.
    r"\btorch\b": ("numpy", "setuptools"),
    r"torch\.onnx|from torch import .*onnx": ("onnx",),
    r"@(onnxscript\.)?script\b": ("onnxruntime",),
    r"dynamo\s*=\s*True|dynamo_export": ("onnxscript",),
    r"onnxruntime(\.| import .*)(quantization|tools|transformers)": ("onnx",),
    r"\b(lambdify|networkx)\b": ("numpy",),
    r"pyarrow[]'\"]|_parquet\(": ("pyarrow",),
}
#: A release's wheels and its companions' releases arrive over some days.
_SETTLING = datetime.timedelta(days=7)


@dataclass(frozen=True)
class Corrections:
    """What the user knows better than the report."""

    script: int | None
    date: datetime.date | None
    versions: Mapping[str, str]
    #: `bug-output`, `bug-exit-code` and `ok-exit-code`.
    header: Mapping[str, object]


@dataclass
class Stack:
    """The reporter's cell and today's, as axis values."""

    reported: dict[str, str] = field(default_factory=dict)
    today: dict[str, str] = field(default_factory=dict)
    #: The packages that the script imports, with the newest release of each.
    imported: dict[str, str] = field(default_factory=dict)
    #: Why a value of the reporter's cell is a guess.
    guessed: dict[str, str] = field(default_factory=dict)
    #: Releases of onnx to fall back on, newest first, if ONNX Runtime refuses a later one's models.
    earlier_onnx: list[str] = field(default_factory=list)

    @property
    def subjects(self) -> list[str]:
        """The packages that the report may be about. Beside another, numpy is only a tool."""
        return [name for name in self.imported if name != "numpy"] or list(self.imported)

    @property
    def is_sure(self) -> bool:
        """Whether the report leaves no doubt of the version of one of those."""
        return any(name not in self.guessed for name in self.subjects)


def stacks_of(report: Report, given: Corrections) -> tuple[Script, Stack, Stack | None]:
    """The script, its stack, and its writer's stack if that is another."""
    index = Index(read_settings(Path.cwd(), (), own_cache=False))
    script, writer = report.script, report.script.writer
    given = replace(given, date=given.date or facts.stated_date(report.blocks))
    if writer:
        both = facts.two_environments(report.blocks, writer, script)
        if both:
            # --axis corrects the reader's versions.
            maker = _rebuild(index, writer, both[0], replace(given, versions={}), report.seen)
            return script, _rebuild(index, script, both[1], given, report.seen), maker
        script = joined(writer, script)
    stated = facts.stated_versions(report.blocks, script.modules)
    return script, _rebuild(index, script, stated, given, report.seen), None


def _rebuild(
    index: Index, script: Script, stated: Versions, given: Corrections, seen: str
) -> Stack:
    versions = dict(stated)
    for name, value in given.versions.items():
        versions[name] = Stated(value)
        if value in axes.SYMBOLS:
            del versions[name]
    stack, today = Stack(), datetime.datetime.now(datetime.UTC).date()
    for name in _imported(script, [*versions, *given.versions]):
        stack.imported[name] = _newest(index, name, "latest", None) or "0"
    added = filter(axes.is_package, given.versions)
    names = list(dict.fromkeys([*stack.imported, *added, *_implied(script, seen)]))
    for name in names:
        if not index.releases(name):
            raise InputError(f"the script needs {name}, and the index has no such package")
    names += _stated_dependencies(index, names, versions, given.date)
    day = min(_day(index, stack, names, versions, given.date) or today, today)
    stack.reported = {"python": _python(index, stack, versions, day), "as-of": str(day)}
    running = sys.version_info.minor
    if "python" not in stack.guessed:
        # On an earlier Python than the reporter's, a bug that needs theirs would seem fixed.
        running = max(running, Version(stack.reported["python"]).minor)
    stack.today = {"python": _python_for(index, stack.imported, running), "as-of": str(today)}
    for name in names:
        stack.reported[name] = _value(index, stack, name, versions.get(name), day)
        # The newest numpy would conflict with a package that caps it.
        stack.today[name] = "latest" if name in stack.imported and name != "numpy" else "auto"
    if "onnx" in names and "torch" in names:
        # The default exporter has come to need it.
        stack.today.setdefault("onnxscript", "auto")
    if "onnx" in names and "onnxruntime" in names:
        stack.earlier_onnx = in_range(index.releases("onnx"), axes.Range("", "minor"), None)[::-1]
    return stack


def _imported(script: Script, named: Collection[str]) -> Iterator[str]:
    for module in script.modules:
        name = WELL_KNOWN.get(module, package_name(module))
        # Any other may be the reporter's own file, and a package of that name anybody's.
        if module in (*WELL_KNOWN, "matplotlib", "pyarrow") or name in named:
            yield name


def _implied(script: Script, seen: str) -> Iterator[str]:
    lacked = re.findall(r"No module named '?(\w+)(?![\w.])", seen)
    for pattern, needs in _IMPLIED.items():
        if re.search(pattern, script.source):
            yield from (name for name in needs if name not in lacked)


def _stated_dependencies(
    index: Index, names: list[str], versions: Versions, date: Day
) -> list[str]:
    """The stated packages that the script's own depend on. A long listing holds many others."""
    pending, seen = list(names), {*names, "python"}
    while pending and versions.keys() - seen:
        name = pending.pop()
        version = _newest(index, name, versions.get(name, Stated("auto")).value, date)
        version = version or _newest(index, name, "auto", date) or "0"
        python = _python_for(index, {name: version}, sys.version_info.minor)
        wheel = wheel_for(_files(index, name, version), machine.subdir(), python)
        for needed in distinfo.dependencies(index.metadata(wheel)) if wheel else ():
            # torch pins its GPU libraries exactly, and they depend on the reporter's build.
            gpu = needed.name.startswith(("nvidia-", "cuda-", "triton"))
            if needed.name not in seen and "extra" not in needed.marker and not gpu:
                seen.add(needed.name)
                pending.append(needed.name)
    return sorted(seen.intersection(versions) - {*names, "python"})


def _day(index: Index, stack: Stack, names: list[str], versions: Versions, date: Day) -> Day:
    """The report's date, unless a version that it states came out later."""
    days = []
    for name in versions.keys() & names:
        for first in _fitting(index, name, versions[name].value, None)[:1]:
            dates = filter(None, (file.published for file in _files(index, name, first)))
            days += [time.date() for time in sorted(dates)[:1]]
    if date and all(day <= date for day in days):
        return date
    if not days:
        stack.guessed["as-of"] = "the report has no date"
        return None
    stack.guessed["as-of"] = "a week after the newest release that the report names"
    return max(days) + _SETTLING


def _python(index: Index, stack: Stack, versions: Versions, day: datetime.date) -> str:
    stated = versions.get("python")
    if stated and stated.value.startswith("3.") and Version(stated.value).minor >= 8:
        return f"3.{Version(stated.value).minor}"
    if stated:
        stack.guessed["python"] = f"the report's {stated.value} is too old for compatrix"
        return "3.8"
    stack.guessed["python"] = "not stated"
    releases = {}
    for name in stack.imported:
        version = _newest(index, name, versions.get(name, Stated("latest")).value, day)
        if version and (name in versions or name in stack.subjects):
            releases[name] = version
    # 3.N came out in October of 2011 + N, and wheels for it take up to a year to follow.
    likeliest = (day - datetime.timedelta(days=304)).year - 2012
    return _python_for(index, releases, max(8, min(likeliest, sys.version_info.minor)))


def _python_for(index: Index, versions: Mapping[str, str], likeliest: int) -> str:
    """That Python, or the first later or else earlier one for which the releases have wheels."""
    releases = [_files(index, name, version) for name, version in versions.items()]
    for files in releases:
        # A pure wheel's tags fit every Python 3, so only its metadata names the oldest.
        for wheel in [file for file in files if file.name.endswith("py3-none-any.whl")]:
            floor = re.search(r"(?m)^Requires-Python:.*>= ?3\.(\d+)", index.metadata(wheel))
            if floor:
                likeliest = max(likeliest, int(floor[1]))
    for minor in (*range(likeliest, likeliest + 5), *range(likeliest - 1, 7, -1)):
        if all(installable(files, machine.subdir(), f"3.{minor}") for files in releases):
            return f"3.{minor}"
    return f"3.{likeliest}"


def _value(index: Index, stack: Stack, name: str, stated: Stated | None, day: datetime.date) -> str:
    if stated is None:
        stack.guessed[name] = f"not stated, so as on {day}"
        return "auto"
    versions = _fitting(index, name, stated.value, day)
    if not versions:
        stack.guessed[name] = f"the index has no {stated.value}, so the newest on {day}"
        return "latest"
    if stated.doubt or len(versions) > 1:
        stack.guessed[name] = stated.doubt or f"the newest {stated.value}.x on {day}"
    return versions[-1]


def _fitting(index: Index, name: str, value: str, day: Day) -> list[str]:
    """The releases that a value can mean. An exact one may be yanked, or later than the day."""
    value = value.partition("+")[0]
    if value not in axes.SYMBOLS and not axes.is_series(value):
        exists = any(release.version == Version(value) for release in index.releases(name))
        return [value] if exists else []
    wanted = axes.Range(axes.as_specifier(value), "release")
    return in_range(index.releases(name), wanted, str(day) if day else None)


def _files(index: Index, name: str, version: str) -> list[File]:
    return [file for file in index.files(name) if file.version == Version(version)]


def _newest(index: Index, name: str, value: str, day: Day) -> str | None:
    return max(_fitting(index, name, value, day), key=Version, default=None)
