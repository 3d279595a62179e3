"""Whether a requirement applies in a cell, which may be of another platform than this machine."""

import os
import re
from collections.abc import Iterable

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet

from compatrix.errors import InputError
from compatrix.model.environment import PackageSource
from compatrix.system import machine

#: Each platform's `platform_system` and `platform_machine`.
_SYSTEMS = {
    "linux-64": ("Linux", "x86_64"),
    "linux-aarch64": ("Linux", "aarch64"),
    "osx-64": ("Darwin", "x86_64"),
    "osx-arm64": ("Darwin", "arm64"),
}


def holds(marker: Marker | None, platform: str, python: str, extra: str = "") -> bool:
    known = {**facts(platform, python), "extra": extra}
    return marker is None or marker.evaluate(known)


def applies(marker: str, platform: str, python: str, extra: str = "") -> bool:
    """As `holds`, for a marker's text. An empty one holds in every cell."""
    return not marker or holds(Marker(marker), platform, python, extra)


def sources_for(
    sources: Iterable[PackageSource], platform: str, python: str
) -> dict[str, PackageSource]:
    """The source of each package that has one there."""
    found: dict[str, PackageSource] = {}
    for source in sources:
        if applies(source.marker, platform, python):
            found.setdefault(source.name, source)
    return found


def marker_for(platform: str, python: str) -> str:
    """A marker that holds on this platform and Python alone."""
    known = facts(platform, python)
    names = ("sys_platform", "platform_machine", "python_version")
    return " and ".join(f'{name} == "{known[name]}"' for name in names)


def facts(platform: str, python: str) -> dict[str, str]:
    """The values of the variables that markers test."""
    if platform not in _SYSTEMS:
        raise InputError(f"the platform {platform} is not supported; use {', '.join(_SYSTEMS)}")
    # A noxfile reads a matrix before compatrix's dependencies are installed.
    from compatrix.system.pythons import full_version

    system, processor = _SYSTEMS[platform]
    return {
        "os_name": "posix",
        "sys_platform": system.lower(),
        "platform_system": system,
        "platform_machine": processor,
        "python_version": python,
        "python_full_version": full_version(platform, python),
        "implementation_version": full_version(platform, python),
        "platform_release": _release(platform),
    }


def _release(platform: str) -> str:
    """The kernel's, as a version that can be compared. Another platform's is a recent one."""
    if platform == machine.subdir():
        return re.split(r"[^\d.]", os.uname().release)[0].rstrip(".")
    if platform.startswith("osx"):
        return "24.0.0"
    return "6.8.0"


def admits_python(requires_python: str, python: str) -> bool:
    """Whether some release of a minor version, such as 3.11, fits a `requires-python`."""
    specifier = SpecifierSet(requires_python)
    return any(specifier.contains(f"{python}.{patch}") for patch in (99, *range(40)))
