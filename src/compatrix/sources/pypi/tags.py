"""Which wheels are for a platform and a Python, which need not be this machine's."""

import functools
import sys
from collections.abc import Iterable
from typing import TypeVar

from packaging import tags
from packaging.utils import parse_wheel_filename

from compatrix.model.environment import LockedFile
from compatrix.sources.pypi.index import File
from compatrix.sources.pypi.uv import MACOS, TARGETS

_File = TypeVar("_File", File, LockedFile)


def installable(files: Iterable[_File], platform: str, python: str) -> list[_File]:
    """The wheels that the platform's newest system can install, the one that it prefers first."""
    ranks = _ranks(platform, python)

    def rank(file: _File) -> int:
        return min((ranks[tag] for tag in _tags_of(file) if tag in ranks), default=sys.maxsize)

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
        if any(tag.platform in platforms for tag in _tags_of(file)):
            return file
    return None


def _tags_of(file: File | LockedFile) -> frozenset[tags.Tag]:
    return parse_wheel_filename(file.name)[3] if file.name.endswith(".whl") else frozenset()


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
