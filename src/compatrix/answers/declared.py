"""What the packages of a cell declare about one package."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from compatrix.answers.trials import Trials
from compatrix.model.cell import Cell
from compatrix.model.conda_names import pypi_name, spellings
from compatrix.model.markers import holds
from compatrix.model.names import package_name
from compatrix.sources import distinfo
from compatrix.sources.lock import Artifact
from compatrix.sources.patching import Dependency
from compatrix.sources.protocol import Refused
from compatrix.system import cache


@dataclass(frozen=True)
class Declared:
    package: str
    version: str
    specifier: str

    def admitted(self, versions: Sequence[str]) -> list[str]:
        return list(SpecifierSet(self.specifier).filter(versions, prereleases=True))

    def forbidden(self, versions: Sequence[str]) -> list[str]:
        admitted = self.admitted(versions)
        return [version for version in versions if version not in admitted]


def conda_name(name: str) -> str:
    names = spellings(name)
    if name in ("ml-dtypes", "typing-extensions"):
        return names[0]
    return names[-1]


def declared_pins(trials: Trials, cell: Cell, name: str) -> list[Declared] | None:
    """As published, with no patch and nothing relaxed. None if the cell does not install so."""
    runner = trials.of(replace(trials.matrix, relax=(), patches=())).runner
    source = runner.resolver.source(cell.axes["source"])
    try:
        with cache.in_use():
            # Not stored: the cell's own lock may be one that patches or --relax made.
            lock = source.solve(cell)
            needs = trials.needs(cell)
            if needs:
                lock = source.extend(cell, lock, needs)
            folders = distinfo.folders(runner.resolver.install(lock).site_packages)
    except Refused:
        return None
    found = []
    for artifact in lock.artifacts:
        clauses = []
        for dependency in _dependencies(artifact, folders):
            if dependency.name == name and dependency.applies(lock.platform, lock.python):
                clauses.append(str(dependency.specifier))
        if clauses:
            specifier = ",".join(filter(None, clauses))
            found.append(Declared(artifact.name, artifact.version, specifier))
    return found


def wheel_bounds(trials: Trials, cell: Cell, package: str) -> dict[str, SpecifierSet]:
    """What a package's own METADATA requires. In conda that is a second layer, for `pip check`."""
    lock = trials.lock(cell)
    with cache.in_use():
        folder = distinfo.folders(trials.runner.resolver.install(lock).site_packages).get(package)
        metadata = ""
        if folder:
            metadata = (folder / "METADATA").read_text(encoding="utf-8")
    requirements = map(Requirement, distinfo.requirements(metadata))
    bounds = {}
    for one in requirements:
        if holds(one.marker, lock.platform, lock.python):
            bounds[package_name(one.name)] = one.specifier
    return bounds


def _dependencies(artifact: Artifact, folders: Mapping[str, Path]) -> list[Dependency]:
    if artifact.origin != "conda":
        return distinfo.declared_in(folders[artifact.name])
    dependencies = []
    for text in artifact.record["package"]["depends"]:
        name, _, constraint = text.partition(" ")
        dependencies.append(Dependency(f"{pypi_name(name)} {constraint}"))
    return dependencies
