"""Adding a case's needs to a lock: from the channels where they fit, and else from PyPI."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from packaging.requirements import Requirement

from compatrix.model.axes import PLATFORMS
from compatrix.model.cell import Cell
from compatrix.model.conda_names import TORCH_BOUND, spellings
from compatrix.model.markers import applies, holds, sources_for
from compatrix.model.matrix import Matrix
from compatrix.model.names import package_name
from compatrix.sources.conda import wheels
from compatrix.sources.conda.held import settled
from compatrix.sources.conda.locking import Locker, locked
from compatrix.sources.conda.solver import Problem
from compatrix.sources.conda.specs import as_spec, candidates
from compatrix.sources.lock import Lock
from compatrix.sources.policy import Unsolvable
from compatrix.sources.protocol import Refused, unmet_need
from compatrix.sources.pypi import gpu
from compatrix.sources.pypi.extras import needs_of_extras
from compatrix.sources.pypi.source import PyPI
from compatrix.sources.unknown import asked_for, unknown_package


@dataclass(frozen=True)
class Extender:
    """Adds requirements to the locks of one cell."""

    matrix: Matrix
    cell: Cell
    problem: Problem
    pypi: PyPI
    #: The packages that the user's environment takes from PyPI.
    pip_names: Collection[str] = ()

    def extend(self, lock: Lock, needs: Sequence[str]) -> Lock:
        runtime = lock.by_name.get(gpu.CPU_RUNTIME)
        if runtime and "cuda" in runtime.build:
            # conda-forge has one name for both builds.
            needs = [re.sub(rf"^{gpu.GPU_RUNTIME}(\[.*?\])?", gpu.CPU_RUNTIME, n) for n in needs]
        return gpu.extend(lock, needs, self._add, self.pypi.index, self.problem.as_of)

    def _add(self, lock: Lock, needs: Sequence[str]) -> Lock:
        wanted = []
        for requirement in map(Requirement, needs):
            if holds(requirement.marker, lock.platform, lock.python):
                wanted.append(requirement)
        more, lacking = _from_channels(self.matrix, self.cell, lock, wanted, self.problem)
        if any(one.extras and one not in lacking for one in wanted):
            plain = []
            for requirement in wanted:
                if requirement.extras and requirement not in lacking:
                    name, extras = package_name(requirement.name), requirement.extras
                    plain += needs_of_extras(
                        self.pypi.index,
                        name,
                        more.versions[name],
                        extras,
                        lock.platform,
                        lock.python,
                    )
                    requirement.extras = set()
                plain.append(str(requirement))
            return self._add(lock, plain)
        local = {project.path.as_uri() for project in self.matrix.projects}
        if not lacking and local <= {artifact.url for artifact in more.artifacts}:
            return more
        try:
            top = wheels.on_top(self.pypi, self.cell, more, [str(r) for r in lacking])
        except Refused:
            for requirement in lacking:
                self._require_known(requirement)
            raise
        added = top.beyond(more)
        bound = []
        for artifact in added:
            is_pip_s = artifact.url or artifact.name in self.pip_names
            if _is_bound(artifact.name, lock) and not is_pip_s:
                bound.append(artifact.name)
        if bound:
            return self._add(lock, [*needs, *bound])
        return top

    def _require_known(self, requirement: Requirement) -> None:
        """Raise InputError for the user's own requirement, if nobody has it on any platform."""
        name, channels = package_name(requirement.name), self.problem.channels
        where = asked_for(self.matrix, name)
        if not where or requirement.url or self.pypi.index.files(name):
            return
        for platform in PLATFORMS:
            if channels.builds(channels.conda_name(name, platform), platform):
                return
        raise unknown_package(name, where)


def own_url(matrix: Matrix, cell: Cell, requirement: Requirement) -> str:
    """The URL that a requirement, a project or a lock of wheels gives for the package, if any."""
    name, environment = package_name(requirement.name), matrix.environment
    if requirement.url or cell.moves(name):
        return requirement.url or ""
    platform, python = cell.axes["platform"], cell.axes["python"]
    source = sources_for(environment.sources, platform, python).get(name)
    if source:
        return source.url
    if not environment.has_conda:
        for one in environment.spare:
            if one.name == name and applies(one.marker, platform, python):
                return one.url
    return ""


def has_own_source(matrix: Matrix, cell: Cell, requirement: Requirement) -> bool:
    """Whether it has a URL or an index of its own, so that a channel's may be another package."""
    name, platform, python = (
        package_name(requirement.name),
        cell.axes["platform"],
        cell.axes["python"],
    )
    source = sources_for(matrix.environment.sources, platform, python).get(name)
    # An index of torch's builds says which wheel to take, and a conda cell takes none.
    if source and not (source.index and name in TORCH_BOUND):
        return True
    return bool(own_url(matrix, cell, requirement))


def _is_bound(name: str, lock: Lock) -> bool:
    """Whether it has to be conda's build, to fit conda's torch."""
    torch = lock.by_name.get("torch")
    return name in TORCH_BOUND and not (torch and torch.origin == "pypi")


def _from_channels(
    matrix: Matrix, cell: Cell, lock: Lock, wanted: Sequence[Requirement], problem: Problem
) -> tuple[Lock, list[Requirement]]:
    """The lock with what the channels can add, and the requirements that are left."""
    held = locked(lock)
    together = {package.name: package for package in held}
    offered = {package.name: [settled(package, together)] for package in held}
    # A conda package may not land on a wheel that the lock has.
    for wheel in lock.of_origin("pypi"):
        for name in spellings(wheel.name):
            offered[name] = []
    specs = tuple(f"{package.name} =={package.version}" for package in held)
    problem = replace(problem.offering(offered), specs=specs)
    locker = Locker(matrix, cell, together.keys())
    environment = matrix.environment
    spare = {one.name: one for one in environment.spare} if environment.has_conda else {}
    bound, optional, lacking = [], {}, []
    for requirement in wanted:
        name = package_name(requirement.name)
        spec = as_spec(problem.conda_name(name), requirement.specifier)
        artifact = lock.by_name.get(name)
        if artifact and artifact.origin == "conda":
            url = own_url(matrix, cell, requirement)
            if url or not requirement.specifier.contains(artifact.version, prereleases=True):
                raise unmet_need(str(requirement), lock, url)
        elif has_own_source(matrix, cell, requirement) or (name in spare and not spare[name].conda):
            lacking.append(requirement)
        elif (name in spare or _is_bound(name, lock)) and not artifact:
            bound.append(spec)
        elif not candidates(problem, spec, lock.python):
            lacking.append(requirement)
        else:
            optional[requirement] = spec
    if not bound and not optional:
        return lock, lacking
    try:
        more = locker.attempt(problem.requiring(*bound, *optional.values()))
    except Unsolvable:
        more, fitting = locker.lock(problem.requiring(*bound)), bound
        for requirement, spec in optional.items():
            try:
                more = locker.attempt(problem.requiring(*fitting, spec))
                fitting.append(spec)
            except Unsolvable:
                lacking.append(requirement)
    added = []
    for artifact in more.artifacts:
        if artifact.record["package"]["name"] not in locker.settled:
            added.append(artifact)
    return lock.joined(more, added), lacking
