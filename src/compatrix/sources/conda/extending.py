"""Adding a case's needs to a lock: from the channels where they fit, and else from PyPI."""

from collections.abc import Sequence
from dataclasses import replace

from packaging.requirements import Requirement

from compatrix.model.cell import Cell
from compatrix.model.conda_names import TORCH_BOUND, spellings
from compatrix.model.matrix import Matrix
from compatrix.model.names import package_name
from compatrix.sources.conda import wheels
from compatrix.sources.conda.locking import Locker, locked
from compatrix.sources.conda.solver import Problem, Unsolvable
from compatrix.sources.conda.specs import as_spec, candidates
from compatrix.sources.lock import Lock
from compatrix.sources.markers import holds
from compatrix.sources.protocol import Refused


def extend(
    matrix: Matrix, cell: Cell, lock: Lock, needs: Sequence[str], problem: Problem, refresh: bool
) -> Lock:
    wanted = [r for r in map(Requirement, needs) if holds(r.marker, lock.platform, lock.python)]
    more, lacking = _from_channels(matrix, cell, lock, wanted, problem)
    with_extras = [r for r in wanted if r.extras and r not in lacking]
    if with_extras:
        further = [text for r in with_extras for text in wheels.extras(matrix, more, r)]
        plain = [f"{r.name}{r.specifier}" if r in with_extras else str(r) for r in wanted]
        return extend(matrix, cell, lock, [*plain, *further], problem, refresh)
    local = {project.path.as_uri() for project in matrix.projects}
    if not lacking and local <= {artifact.url for artifact in more.artifacts}:
        return more
    top = wheels.on_top(matrix, cell, more, list(map(str, lacking)), refresh)
    added = [artifact for artifact in top.artifacts if artifact.name not in more.by_name]
    if bound := [a.name for a in added if a.name in TORCH_BOUND and not a.url]:
        return extend(matrix, cell, lock, [*needs, *bound], problem, refresh)
    if "onnxruntime" in top.by_name and "onnxruntime-gpu" in top.by_name:
        cause = "onnxruntime-gpu would replace onnxruntime, whose build the cuda axis picks"
        raise Refused("conflict", cause)
    return top


def _from_channels(
    matrix: Matrix, cell: Cell, lock: Lock, wanted: Sequence[Requirement], problem: Problem
) -> tuple[Lock, list[Requirement]]:
    """The lock with what the channels can add, and the requirements that are left."""
    held = locked(lock)
    offered = {**problem.offered, **{package.name: [package] for package in held}}
    # A conda package may not land on a wheel that the lock has.
    offered |= {n: [] for a in lock.artifacts if a.origin == "pypi" for n in spellings(a.name)}
    problem = replace(
        problem, specs=tuple(f"{p.name} =={p.version}" for p in held), offered=offered
    )
    locker = Locker(matrix, cell, {package.name for package in held})

    def having(*specs: str) -> Problem:
        return replace(problem, specs=(*problem.specs, *specs))

    bound, optional, lacking = [], {}, []
    for requirement in wanted:
        name = package_name(requirement.name)
        spec = as_spec(problem.conda_name(name), requirement.specifier)
        if (artifact := lock.by_name.get(name)) and artifact.origin == "conda":
            if not requirement.specifier.contains(artifact.version, prereleases=True):
                cause = f"{requirement} is needed; the cell has {name}=={artifact.version}"
                raise Refused("conflict", cause)
        elif name in TORCH_BOUND and not requirement.url and not artifact:
            bound.append(spec)
        elif requirement.url or not candidates(problem, spec, lock.python):
            lacking.append(requirement)
        else:
            optional[requirement] = spec
    if not bound and not optional:
        return lock, lacking
    try:
        more = locker.attempt(having(*bound, *optional.values()))
    except Unsolvable:
        more, fitting = locker.lock(having(*bound)), bound
        for requirement, spec in optional.items():
            try:
                more = locker.attempt(having(*fitting, spec))
                fitting.append(spec)
            except Unsolvable:
                lacking.append(requirement)
    added = [a for a in more.artifacts if a.record["package"]["name"] not in locker.settled]
    return lock.joined(more, added), lacking
