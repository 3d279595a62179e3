"""Which wheels are for a platform and a Python, which need not be this machine's."""

import functools
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TypeVar

from packaging import tags
from packaging.utils import parse_wheel_filename
from packaging.version import Version

from compatrix.model.environment import LockedFile
from compatrix.sources.pypi.index import File
from compatrix.sources.pypi.uv import MACOS, TARGETS

_File = TypeVar("_File", File, LockedFile)
_SYSTEM = re.compile(r"(?:manylinux|macosx)_(\d+)_(\d+)_")
_ALIASES = {"manylinux1_": "2_5", "manylinux2010_": "2_12", "manylinux2014_": "2_17"}


def installable(files: Iterable[_File], platform: str, python: str) -> list[_File]:
    """The wheels that the platform's newest system can install, the one that it prefers first."""
    ranks = _ranks(platform, python)

    def rank(file: _File) -> int:
        return min((ranks[tag] for tag in _tags_of(file.name) if tag in ranks), default=sys.maxsize)

    return sorted((file for file in files if rank(file) < sys.maxsize), key=rank)


def wheel_for(files: Iterable[File], platform: str, python: str) -> File | None:
    """The wheel whose metadata speaks for a platform: platforms can declare different pins.

    Where there is none for this Python, one for another Python does.
    """
    files = list(files)
    fitting = installable(files, platform, python)
    if fitting:
        return fitting[0]
    platforms = {"any", *_platform_tags(platform)}
    for file in files:
        if any(tag.platform in platforms for tag in _tags_of(file.name)):
            return file
    return None


@functools.lru_cache(maxsize=8192)
def _tags_of(name: str) -> frozenset[tags.Tag]:
    if name.endswith(".whl"):
        return parse_wheel_filename(name)[3]
    return frozenset()


@functools.cache
def _ranks(platform: str, python: str) -> dict[tags.Tag, int]:
    version = tuple(int(part) for part in python.split(".")[:2])
    interpreter = f"cp{version[0]}{version[1]}"
    platforms = _platform_tags(platform)
    supported = [
        *tags.cpython_tags(version, [interpreter], platforms),
        *tags.compatible_tags(version, interpreter, platforms),
    ]
    return {tag: rank for rank, tag in enumerate(supported)}


@functools.cache
def _platform_tags(platform: str) -> list[str]:
    machine, _, system = TARGETS[platform].partition("-")
    if platform.startswith("osx"):
        return list(tags.mac_platforms(MACOS, machine.replace("aarch64", "arm64")))
    # packaging lists manylinux tags only for the system that it runs on.
    newest = int(system.rpartition("_")[2])
    names = [f"manylinux_2_{minor}" for minor in range(newest, 4, -1)]
    names += ["manylinux2014", "manylinux2010", "manylinux1", "linux"]
    return [f"{name}_{machine}" for name in names]


def facts_of(files: Sequence[str]) -> dict[str, object]:
    """For an artifact's record, from the names or URLs of the files that fit its platform."""
    if all(file.endswith("-any.whl") for file in files):
        return {"pure": True}
    systems = set()
    for file in files:
        platforms = file.rpartition("-")[2]
        for alias, version in _ALIASES.items():
            platforms = platforms.replace(alias, f"manylinux_{version}_")
        versions = [".".join(numbers) for numbers in _SYSTEM.findall(platforms)]
        if file.endswith("-any.whl"):
            systems.add("0")
        elif versions:
            systems.add(min(versions, key=Version))
    if systems:
        return {"systems": sorted(systems, key=Version)}
    return {}
