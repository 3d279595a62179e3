"""Wheels on top of a conda lock: the pip part of the user's file, and what the channels lack."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.conda_names import pypi_project
from compatrix.model.markers import holds
from compatrix.model.matrix import Matrix
from compatrix.model.names import package_name, requirement_name
from compatrix.model.outcome import Outcome
from compatrix.model.patch import parse_version
from compatrix.sources.lock import Artifact, Lock, is_satisfied
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.source import PyPI
from compatrix.sources.pypi.stand_ins import empty_wheel


class PipPart:
    """What the user's conda environment has from pip. No channel may stand in for it."""

    def __init__(self, matrix: Matrix, pypi: PyPI) -> None:
        self._matrix, self._pypi = matrix, pypi
        environment = matrix.environment
        self._locked = {one.name: one for one in environment.packages if not one.conda}
        #: With the spare ones.
        self.names = {*self._locked, *map(requirement_name, environment.conda.pip)}
        if environment.has_conda:
            self.names.update(one.name for one in environment.spare if not one.conda)

    def added_to(self, lock: Lock, cell: Cell) -> Lock:
        moved = self._moved(cell)
        needs = [name for name in self._locked if name not in moved]
        if needs and self._matrix.environment.is_whole and not (moved or self._matrix.projects):
            lock, needs = self._as_locked(_without(lock, needs), cell), []
        replacing = [*needs, *moved]
        for requirement in map(Requirement, self._matrix.environment.conda.pip):
            name = package_name(requirement.name)
            if not holds(requirement.marker, lock.platform, lock.python):
                continue
            if name in moved:
                requirement.specifier, requirement.url = SpecifierSet(), None
            needs.append(str(requirement))
            if name in lock.by_name and name not in moved and not _pip_accepts(lock, requirement):
                replacing.append(name)
        needs += [name + specifier for name, specifier in moved.items()]
        if not needs:
            return lock
        return on_top(self._pypi, cell, _without(lock, replacing), needs)

    def _as_locked(self, lock: Lock, cell: Cell) -> Lock:
        values = {"source": "pypi", "platform": lock.platform, "python": lock.python}
        alone = PyPI(replace(self._matrix, packages=(), patches=(), relax=()))
        more = alone.solve(Cell.of({**values, "cuda": "default"}))
        return lock.joined(more, more.artifacts)

    def _moved(self, cell: Cell) -> dict[str, str]:
        """A specifier for each of them to which an axis gives another version."""
        moved = {}
        for name, value in cell.pins.items():
            locked = self._locked.get(name)
            is_kept = locked and value in ("auto", axes.exact(locked.version))
            if name in self.names and not is_kept:
                moved[name] = self._specifier(cell, name, value)
        return moved

    def _specifier(self, cell: Cell, name: str, value: str) -> str:
        if value not in ("latest", "lowest") and not axes.is_series(value):
            return axes.as_specifier(value)
        as_of, releases = cell.axes.get("as-of", self._matrix.as_of), []
        for release in self._pypi.releases(name):
            is_late = as_of and release.published and release.published > axes.cutoff(as_of)
            if not (release.yanked or is_late):
                releases.append(release.version)
        versions = list(SpecifierSet(axes.as_specifier(value)).filter(releases))
        if not versions:
            raise Refused(Outcome.UNAVAILABLE, f"no index has {name} {value}")
        return f"=={min(versions) if value == 'lowest' else max(versions)}"


def _pip_accepts(lock: Lock, requirement: Requirement) -> bool:
    """Whether pip would leave the package that the lock has."""
    artifact = lock.by_name[package_name(requirement.name)]
    if requirement.url or _is_native(artifact):
        return False
    return is_satisfied(f"{artifact.name}{requirement.specifier}", lock)


def _is_native(artifact: Artifact) -> bool:
    return artifact.origin == "conda" and not pypi_project(artifact.record["package"])


def _without(lock: Lock, names: Collection[str]) -> Lock:
    """pip removes a conda package that it replaces, and never sees a native one of the name."""
    artifacts = []
    for artifact in lock.artifacts:
        if artifact.name not in names:
            artifacts.append(artifact)
        elif _is_native(artifact):
            artifacts.append(replace(artifact, name=f"conda-{artifact.name}"))
    return replace(lock, artifacts=tuple(artifacts))


def on_top(pypi: PyPI, cell: Cell, lock: Lock, needs: Sequence[str]) -> Lock:
    """uv sees each conda package as an empty wheel, which it can depend on but not replace."""
    wheels = lock.of_origin("pypi")
    base = Lock("pypi", lock.platform, lock.python, "default", (*_stand_ins(lock), *wheels))
    try:
        more = pypi.add(cell.with_axes({"source": "pypi", "cuda": "default"}), base, needs)
    except Refused as refused:
        cause = re.sub(r" @ file:\S+/[^/-]+-([^/-]+)-py3-none-any\.whl", r"==\1", refused.cause)
        raise Refused(refused.outcome, cause, refused.log, refused.stage) from None
    return lock.joined(more, more.beyond(base))


def _stand_ins(lock: Lock) -> Iterator[Artifact]:
    for artifact in lock.of_origin("conda"):
        if not artifact.name.startswith(("_", "conda-")):
            version = str(parse_version(artifact.version) or 0)
            url = empty_wheel(artifact.name, version).as_uri()
            yield Artifact(artifact.name, version, (), url=url)
