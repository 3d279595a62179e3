"""What pin patches do to the releases on an index, and solving with those edits."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from packaging.metadata import parse_email
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.model.patch import Patch, Record
from compatrix.sources import distinfo
from compatrix.sources.lock import Artifact
from compatrix.sources.patching import Dependency, Edit, edit
from compatrix.sources.policy import Unsolvable
from compatrix.sources.pypi.index import Index, by_version
from compatrix.sources.pypi.solver import Problem, solve
from compatrix.sources.pypi.tags import wheel_for


class Edited(NamedTuple):
    """One release, as the patches leave it."""

    name: str
    version: Version
    edit: Edit
    #: A `dependency-metadata` table. Unlike an override, it changes this one release alone.
    table: Mapping[str, Any]

    def patches_among(self, packages: Collection[str]) -> Sequence[str]:
        if self.name in packages:
            return self.edit.patches_on(packages)
        return ()


def edits_for(
    index: Index, patches: Sequence[Patch], name: str, wanted: str, platform: str, python: str
) -> list[Edited]:
    """What the patches do to each release of a package within the specifier `wanted`."""
    specifier = SpecifierSet(wanted)
    found = []
    for version, files in by_version(index.files(name)).items():
        if not specifier.contains(version, prereleases=True):
            continue
        wheel = wheel_for(files, platform, python)
        if not wheel or not any(patch.concerns(name, str(version)) for patch in patches):
            continue
        metadata = index.metadata(wheel)
        published = int(wheel.published.timestamp() * 1000) if wheel.published else 0
        record = Record(name, str(version), platform, timestamp=published, file=wheel.name)
        # A line for another Python would make a patch that only loosens seem to tighten.
        declared = []
        for dependency in distinfo.dependencies(metadata):
            if _may_apply(dependency, platform, python):
                declared.append(dependency)
        change = edit(patches, record, declared)
        if change:
            fields, _ = parse_email(metadata)
            table = {
                "name": name,
                "version": str(version),
                "requires-dist": [dependency.as_pep508() for dependency in change.after],
                "provides-extra": fields.get("provides_extra", []),
                "requires-python": fields.get("requires_python", ">=3"),
            }
            found.append(Edited(name, version, change, table))
    return found


def _may_apply(dependency: Dependency, platform: str, python: str) -> bool:
    is_open = re.search(r"extra|platform|os.name|implementation", dependency.marker)
    return bool(is_open) or dependency.applies(platform, python)


def solve_edited(problem: Problem, edits: Sequence[Edited]) -> tuple[Artifact, ...]:
    return solve(replace(problem, metadata=tuple(edited.table for edited in edits)))


def lifts(
    problem: Problem, edited: Edited, edits: Sequence[Edited], versions: Mapping[str, str]
) -> bool:
    """Whether a release as published forbids the solution that was found with all the `edits`."""
    if edited.edit.lifts(versions):
        return True
    if not edited.edit.lifts(versions, in_extras=True):
        return False
    # Only the solver knows whether anything asks for that extra.
    try:
        without = solve_edited(problem, [one for one in edits if one is not edited])
    except Unsolvable:
        return True
    return versions != {artifact.name: artifact.version for artifact in without}
