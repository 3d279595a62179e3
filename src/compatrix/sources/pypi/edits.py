"""Pin patches as metadata for uv's solver."""

import email.parser
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from packaging.markers import Marker
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.model.patch import Patch, Record
from compatrix.sources import distinfo
from compatrix.sources.patching import Dependency, Edit, edit
from compatrix.sources.pypi.index import File, Index

_WHEEL_TAGS = {
    "linux-64": ("linux", ("x86_64",)),
    "linux-aarch64": ("linux", ("aarch64",)),
    "osx-64": ("macosx", ("x86_64", "universal2")),
    "osx-arm64": ("macosx", ("arm64", "universal2")),
}


class Edited(NamedTuple):
    edit: Edit
    #: A `dependency-metadata` table. Unlike an override, it changes this one release alone.
    table: Mapping[str, Any]


def wheel_for(files: Sequence[File], platform: str, python: str) -> File | None:
    """The wheel whose metadata speaks for a platform: platforms can declare different pins."""
    system, machines = _WHEEL_TAGS[platform]
    fitting = [
        file
        for file in files
        if file.name.endswith("-any.whl")
        or (system in file.name and file.name.endswith(tuple(f"{m}.whl" for m in machines)))
    ]
    tag = f"-cp{python.replace('.', '')}-"
    return max(fitting, key=lambda file: tag in file.name, default=None)


def edits_for(
    index: Index, patches: Sequence[Patch], name: str, wanted: str, platform: str, python: str
) -> dict[tuple[str, Version], Edited]:
    """What the patches do to each release of a package within the specifier `wanted`."""
    releases: dict[Version, list[File]] = {}
    specifier = SpecifierSet(wanted)
    for file in index.files(name):
        if specifier.contains(file.version, prereleases=True):
            releases.setdefault(file.version, []).append(file)
    found = {}
    for version, files in releases.items():
        wheel = wheel_for(files, platform, python)
        if not wheel or not any(patch.concerns(name, str(version)) for patch in patches):
            continue
        metadata = index.metadata(wheel)
        published = int(wheel.published.timestamp() * 1000) if wheel.published else 0
        record = Record(name, str(version), platform, timestamp=published)
        # A line for another Python would make a patch that only loosens seem to tighten.
        declared = [d for d in distinfo.dependencies(metadata) if _may_apply(d, python)]
        if change := edit(patches, record, declared):
            headers = email.parser.HeaderParser().parsestr(metadata)
            table = {
                "name": name,
                "version": str(version),
                "requires-dist": [dependency.as_pep508() for dependency in change.after],
                "provides-extra": headers.get_all("Provides-Extra", []),
                "requires-python": headers.get("Requires-Python", ">=3"),
            }
            found[name, version] = Edited(change, table)
    return found


def _may_apply(dependency: Dependency, python: str) -> bool:
    marker = dependency.marker.removeprefix("; ")
    if not marker or re.search(r"extra|platform|os.name|implementation", marker):
        return True
    versions = {"python_version": python, "python_full_version": f"{python}.99"}
    return Marker(marker).evaluate(versions)
