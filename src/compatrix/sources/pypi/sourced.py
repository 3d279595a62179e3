"""The dependencies that a project takes from a folder, a repository or a URL."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from compatrix.errors import InputError
from compatrix.model.cell import Cell
from compatrix.model.environment import PackageSource, Project
from compatrix.model.markers import sources_for
from compatrix.sources.lock import Artifact
from compatrix.sources.pypi.projects import wheel_of
from compatrix.sources.pypi.settings import Settings
from compatrix.sources.pypi.solver import Problem


@dataclass(frozen=True)
class Sourced:
    """The packages that one cell takes from such a place, and never from an index."""

    sources: Mapping[str, PackageSource]
    cell: Cell

    @classmethod
    def of(cls, sources: Sequence[PackageSource], cell: Cell, taken: Collection[str]) -> "Sourced":
        """`taken` names the packages that a lock or a folder under `packages` already gives."""
        found = {}
        platform, python = cell.axes["platform"], cell.axes["python"]
        for name, source in sources_for(sources, platform, python).items():
            if not source.url or name in taken:
                continue
            if cell.moves(name):
                raise InputError(
                    f"{name} cannot be an axis: the project takes it from "
                    f"{source.path or source.url}, and an index's {name} may be another package"
                )
            found[name] = source
        return cls(found, cell)

    def holding(self, problem: Problem) -> Problem:
        """Wherever the solver needs one of these, it takes this one, and asks no index."""
        constraints, overrides, absent = [], [], set()
        for name, source in self.sources.items():
            url = problem.urls.get(name, source.url)
            if source.path and not source.path.exists():
                absent.add(name)
                url = f"file:///{name}-is-not-on-this-machine"
            if source.replaces:
                overrides.append(f"{source.replaces} @ {url}")
            else:
                constraints.append(f"{name} @ {url}")
        return replace(
            problem,
            constraints=(*problem.constraints, *constraints),
            overrides=(*problem.overrides, *overrides),
            absent=problem.absent | absent,
            sourced=frozenset(self.sources),
        )

    def installed(self, artifacts: Sequence[Artifact], settings: Settings) -> tuple[Artifact, ...]:
        """Without the folders that are no packages, and with the versions of the others."""
        found = []
        for artifact in artifacts:
            source = self.sources.get(artifact.name)
            if source and source.is_virtual:
                continue
            if source and source.path and source.path.is_dir() and artifact.url == source.url:
                project = Project(source.path, "", artifact.hashes[0].removeprefix("tree:"))
                python, platform = self.cell.axes["python"], self.cell.axes["platform"]
                wheel = wheel_of(project, python, settings, platform)
                artifact = replace(artifact, version=wheel.name.split("-")[1])
            found.append(artifact)
        return tuple(found)
