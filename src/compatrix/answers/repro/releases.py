"""Which releases a stated version can mean, and which others the reporter may have had."""

import datetime
import sys
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from packaging.version import Version

from compatrix.envs.versions import in_range
from compatrix.model import axes
from compatrix.sources.pypi.index import Index
from compatrix.sources.pypi.tags import installable
from compatrix.system import machine

# A release's wheels and its companions' releases arrive over some days.
SETTLING = datetime.timedelta(days=7)
_EARLIER_SERIES = 3
_LATER_RELEASES = 3


@dataclass(frozen=True)
class OtherRelease:
    name: str
    #: What to change in the reporter's cell: the version, and the Python and date that it needs.
    axes: dict[str, str]

    def __str__(self) -> str:
        return f"{self.name} {self.axes[self.name]}"


def fitting(index: Index, name: str, value: str, day: datetime.date | None) -> list[str]:
    """The releases that a value can mean. Only an exact one may have been yanked."""
    value = value.partition("+")[0]
    if value not in axes.SYMBOLS and not axes.is_series(value):
        return [value] if any(r.version == Version(value) for r in index.releases(name)) else []
    wanted = axes.Range(axes.as_specifier(value), "release")
    return in_range(index.releases(name), wanted, str(day) if day else None)


def published(index: Index, name: str, version: str) -> datetime.date | None:
    files = [file for file in index.files(name) if file.version == Version(version)]
    return min((file.published.date() for file in files if file.published), default=None)


def earlier_series(index: Index, name: str, day: datetime.date) -> list[str]:
    """The last release of each of the few series before that day's, newest first."""
    series = in_range(index.releases(name), axes.Range("", "minor"), str(day))
    return series[-2::-1][:_EARLIER_SERIES]


def recent_among(index: Index, name: str, numbers: Iterable[str], day: datetime.date) -> list[str]:
    """The releases for those numbers that fall in a recent series."""
    recent = [*fitting(index, name, "latest", day)[-1:], *earlier_series(index, name, day)]
    versions = []
    for number in numbers:
        series = Version(number).release[:2]
        if "rc" in number or any(series == Version(one).release[:2] for one in recent):
            versions += fitting(index, name, number, day)[-1:]
    return versions


def next_series(index: Index, name: str, day: datetime.date) -> list[str]:
    """The first release or candidate of what was the main branch on that day, if there is one."""
    for newest in fitting(index, name, "latest", day)[-1:]:
        versions = sorted(release.version for release in index.releases(name))
        for version in versions:
            if version.release[:2] > Version(newest).release[:2] and not version.is_devrelease:
                return [axes.exact(version)]
    return []


def likeliest_python(day: datetime.date) -> int:
    # 3.N came out in October of 2011 + N, and wheels for it take up to a year to follow.
    year = (day - datetime.timedelta(days=304)).year - 1
    return max(8, min(year - 2011, sys.version_info.minor))


def python_for(index: Index, versions: Mapping[str, str], likeliest: int) -> str | None:
    """That Python, or the first later or else earlier one for which the releases have wheels.

    On a Python that a package has dropped, its newest release is one from before the bug or fix.
    """
    releases = []
    for name, version in versions.items():
        releases.append([file for file in index.files(name) if file.version == Version(version)])
    for minor in (*range(likeliest, likeliest + 5), *range(likeliest - 1, 7, -1)):
        if all(installable(files, machine.subdir(), f"3.{minor}") for files in releases):
            return f"3.{minor}"
    return None


def other_release(
    index: Index, name: str, version: str, reported: Mapping[str, str]
) -> OtherRelease | None:
    """None if no Python can install it."""
    python = python_for(index, {name: version}, Version(reported["python"]).minor)
    if python is None:
        return None
    changed = {name: version}
    if python != reported["python"]:
        changed["python"] = python
    day = published(index, name, version)
    if day and str(day) > reported["as-of"]:
        today = datetime.datetime.now(datetime.UTC).date()
        changed["as-of"] = str(min(day + SETTLING, today))
    return OtherRelease(name, changed)


def near_stacks(
    index: Index, name: str, reported: Mapping[str, str], day: datetime.date
) -> list[dict[str, str]]:
    """Changes to a cell that has no wheels: another Python, and then no pin but this package's.

    If that release has no wheels at all, it becomes the next one that has.
    """
    pins = {}
    for package, value in reported.items():
        if axes.is_package(package) and value not in axes.SYMBOLS:
            pins[package] = value
    near = []
    python = python_for(index, pins, Version(reported["python"]).minor)
    if python and python != reported["python"]:
        near.append({"python": python})
    for own in fitting(index, name, reported[name], day)[-1:]:
        later = [one for one in fitting(index, name, "latest", None) if Version(one) > Version(own)]
        for version in (own, *later[:_LATER_RELEASES]):
            other = other_release(index, name, version, reported)
            if other:
                return [*near, dict.fromkeys(pins, "auto") | other.axes]
    return near
