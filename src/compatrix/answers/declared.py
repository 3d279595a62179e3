"""What the packages of a cell declare about one package."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packaging.specifiers import SpecifierSet

from compatrix.answers.trials import Trials
from compatrix.model.cell import Cell
from compatrix.model.conda_names import pypi_name, spellings
from compatrix.sources import distinfo
from compatrix.sources.lock import Artifact, Lock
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
        specifiers = _specifiers(_dependencies(artifact, folders), lock)
        if name in specifiers:
            found.append(Declared(artifact.name, artifact.version, str(specifiers[name])))
    return found


def wheel_bounds(trials: Trials, cell: Cell, package: str) -> dict[str, SpecifierSet]:
    """What a package's own METADATA requires. In conda that is a second layer, for `pip check`."""
    lock = trials.lock(cell)
    with cache.in_use():
        folder = distinfo.folders(trials.runner.resolver.install(lock).site_packages).get(package)
        dependencies = distinfo.declared_in(folder) if folder else []
    return _specifiers(dependencies, lock)


def _specifiers(dependencies: Sequence[Dependency], lock: Lock) -> dict[str, SpecifierSet]:
    """Of the lines that apply. A package that is named twice has to meet both."""
    found: dict[str, SpecifierSet] = {}
    for one in dependencies:
        if one.applies(lock.platform, lock.python):
            found[one.name] = found.get(one.name, SpecifierSet()) & one.specifier
    return found


def _dependencies(artifact: Artifact, folders: Mapping[str, Path]) -> list[Dependency]:
    if artifact.origin != "conda":
        return distinfo.declared_in(folders[artifact.name])
    dependencies = []
    for text in artifact.record["package"]["depends"]:
        name, _, constraint = text.partition(" ")
        dependencies.append(Dependency(f"{pypi_name(name)} {constraint}"))
    return dependencies
