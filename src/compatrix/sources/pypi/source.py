"""The `pypi` source."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from compatrix.errors import MachineError
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.matrix import Matrix
from compatrix.model.names import requirement_name
from compatrix.sources import distinfo, emulation
from compatrix.sources.lock import Artifact, Lock
from compatrix.sources.protocol import Environment, InstalledFile, Refused, Release
from compatrix.sources.pypi.builds import FAMILY, Builds, public
from compatrix.sources.pypi.edits import Edited, edits_for
from compatrix.sources.pypi.index import Index
from compatrix.sources.pypi.install import install_wheels
from compatrix.sources.pypi.pythons import find_python
from compatrix.sources.pypi.settings import read_settings
from compatrix.sources.pypi.solver import Problem, Unsolvable, solve
from compatrix.sources.pypi.uv import fault, run_uv


class PyPI:
    def __init__(self, matrix: Matrix, *, refresh: bool = False) -> None:
        self._matrix = matrix
        self._settings = read_settings(matrix.root, matrix.indexes, own_cache=matrix.own_downloads)
        self._index = Index(self._settings)
        self._builds = Builds(self._settings, self._index, self._fitting)
        self._refresh = ("--refresh",) if refresh else ()
        self._alone: dict[tuple[object, ...], tuple[Artifact, ...] | Unsolvable] = {}

    def releases(self, name: str) -> Sequence[Release]:
        return self._index.releases(name)

    def settings(self, cell: Cell) -> object:
        # A mirror is no part of it: the lock's hashes hold it to the same files.
        return None

    def solve(self, cell: Cell) -> Lock:
        matrix = self._matrix
        problem = replace(self._problem(cell), projects=matrix.projects)
        cuda, pins = cell.axes["cuda"], {}
        for name, value in cell.pins.items():
            if cuda == "default" or name not in FAMILY:
                pins[name] = self._pin(problem, name, value)
            elif name != "torch" or value in ("auto", "lowest"):
                pins[name] = public(self._pin(problem, name, value))
            else:
                build = self._builds.choose(problem, cuda, name, axes.as_specifier(value))
                problem, pins[name] = replace(problem, builds=(build,)), f"=={build.version}"
        # An axis overrides a pin under `packages`, as it does a header's.
        further = [_unpinned(r) if pins.get(requirement_name(r)) else r for r in matrix.packages]
        if lowest := [name for name, value in cell.pins.items() if value == "lowest"]:
            direct = [name + pin for name, pin in pins.items() if pin or name in lowest]
            oldest = replace(problem, requirements=(*direct, *further))
            oldest = replace(oldest, flags=(*problem.flags, "--resolution=lowest-direct"))
            lock = self._lock(cell, oldest, pins)
            pins |= {name: f"=={lock.versions[name]}" for name in lowest}
            problem = replace(problem, builds=_builds_in(lock))
        requirements = (*(name + pin for name, pin in pins.items()), *further)
        return self._lock(cell, replace(problem, requirements=requirements), pins)

    def extend(self, cell: Cell, lock: Lock, needs: Sequence[str]) -> Lock:
        builds = _builds_in(lock)
        pins = {a.name: f"=={a.version}" for a in lock.artifacts if not a.url or a in builds}
        local = {project.path.as_uri() for project in self._matrix.projects}
        unpinned = (artifact for artifact in lock.artifacts if artifact.name not in pins)
        direct = [f"{a.name} @ {a.url}" for a in unpinned if a.url not in local]
        requirements = (*(name + pin for name, pin in pins.items()), *direct, *needs)
        problem = replace(self._problem(cell), requirements=requirements)
        problem = replace(problem, projects=self._matrix.projects, builds=builds)
        more = self._lock(cell, problem, pins)
        added = [artifact for artifact in more.artifacts if artifact.name not in lock.by_name]
        return lock.joined(more, added)

    def install(self, lock: Lock, prefix: Path, *, refetch: Sequence[str] = ()) -> str:
        log = ""
        if emulation.applies(lock.platform):
            log = emulation.make_venv(lock.python, prefix)
        else:
            python = find_python(lock.python, self._settings)
            made = run_uv(self._settings, ["venv", "--no-project", "--python", python, prefix])
            if made.code != 0:
                raise fault(made)
        env = self.environment(lock, prefix)
        where = ("--python", env.python)
        log += install_wheels(
            self._settings, lock, self._matrix.projects, where, env.site_packages, refetch
        )
        if lock.relaxed:
            distinfo.lift_pins(env.site_packages, {n: lock.versions[n] for n in lock.relaxed})
        return log

    def environment(self, lock: Lock, prefix: Path) -> Environment:
        return Environment(
            prefix,
            prefix / "bin/python",
            prefix / f"lib/python{lock.python}/site-packages",
            {"VIRTUAL_ENV": str(prefix), "PATH": str(prefix / "bin")},
            emulation.LAUNCHER if emulation.applies(lock.platform) else (),
        )

    def contents(self, lock: Lock, env: Environment) -> Mapping[str, Sequence[InstalledFile]]:
        folders = distinfo.folders(env.site_packages)
        return {name: distinfo.recorded(folder) for name, folder in folders.items()}

    def _problem(self, cell: Cell) -> Problem:
        return Problem(
            self._settings,
            cell.axes["platform"],
            cell.axes["python"],
            requirements=(),
            as_of=cell.axes.get("as-of", self._matrix.as_of),
            flags=self._refresh,
        )

    def _pin(self, problem: Problem, name: str, value: str) -> str:
        """`latest` and a minor name one release, whatever the other packages would prefer."""
        if value != "latest" and not axes.is_series(value):
            return axes.as_specifier(value)
        requirement = name + axes.as_specifier(value)
        newest = self._solve_alone(problem, requirement, "--no-deps")
        if isinstance(newest, Unsolvable):
            self._check_system(replace(problem, requirements=(requirement,)), newest)
            raise Refused("unavailable", newest.cause, newest.log)
        return f"=={newest[0].version}"

    def _solve_alone(
        self, problem: Problem, requirement: str, *flags: str
    ) -> tuple[Artifact, ...] | Unsolvable:
        target = (problem.platform, problem.python, problem.as_of, problem.generic)
        key = (*target, problem.settings.links, problem.builds, requirement, flags)
        if key not in self._alone:
            alone = replace(problem, requirements=(requirement,), projects=(), overrides=())
            try:
                self._alone[key] = _attempt(replace(alone, flags=(*self._refresh, *flags)))
            except Unsolvable as error:
                self._alone[key] = error
        return self._alone[key]

    def _fitting(self, problem: Problem, requirement: str) -> Artifact | None:
        problem = replace(problem, requirements=(requirement,), projects=(), builds=())
        found = self._solve_alone(problem, requirement, "--no-deps")
        if isinstance(found, Unsolvable):
            self._check_system(replace(problem, flags=("--no-deps",)), found)
            return None
        return found[0]

    def _lock(self, cell: Cell, problem: Problem, pins: Mapping[str, str]) -> Lock:
        """The solver picks releases; each of torch's family then gets the cell's build."""
        lock, cuda = self._relaxed(cell, problem, pins), cell.axes["cuda"]
        lowest = "--resolution=lowest-direct" in problem.flags
        for name in FAMILY if cuda != "default" else ():
            artifact = lock.by_name.get(name)
            if not artifact or artifact.url or any(b.name == name for b in problem.builds):
                continue
            version = public(artifact.version)
            sign = "==" if name != "torch" else ">=" if lowest else "<="
            build = self._builds.choose(problem, cuda, name, sign + version, oldest=lowest)
            problem = replace(problem, builds=(*problem.builds, build))
            if (build.version, build.hashes) == (artifact.version, artifact.hashes):
                continue
            try:
                lock = self._relaxed(cell, problem, pins)
            except Refused:
                if public(build.version) != version:
                    # The other pins want the release that lacks this build, so say that.
                    self._builds.choose(problem, cuda, name, f"=={version}")
                raise
        return lock

    def _relaxed(self, cell: Cell, problem: Problem, pins: Mapping[str, str]) -> Lock:
        """Solve as published; then with patches; then with `--relax`."""
        relax = self._matrix.relax
        try:
            strict = self._patched(cell, problem, pins)
        except Unsolvable as error:
            if not relax:
                raise self._refusal(problem, error) from None
            strict = None
        if strict and all(pins.get(name) or name not in strict.by_name for name in relax):
            return strict
        own = {requirement_name(r): r for r in reversed(problem.requirements)}
        problem = replace(problem, overrides=tuple(own.get(name, name) for name in relax))
        try:
            loose = self._patched(cell, problem, pins)
        except Unsolvable as error:
            raise self._refusal(problem, error) from None
        if strict and strict.versions == loose.versions:
            return strict
        return replace(loose, relaxed=tuple(name for name in relax if name in loose.by_name))

    def _patched(self, cell: Cell, problem: Problem, pins: Mapping[str, str]) -> Lock:
        edits: dict[tuple[str, Version], Edited] = {}
        try:
            artifacts = solve(problem)
            locked = self._edits(cell, problem, {a.name: f"=={a.version}" for a in artifacts})
            if any(edited.edit.tightens for edited in locked.values()):
                edits = self._edits(cell, problem, pins, every=True)
        except Unsolvable:
            edits = self._edits(cell, problem, pins, every=True)
            artifacts = () if edits else _attempt(problem)
        if edits:
            artifacts = _attempt(replace(problem, metadata=tuple(e.table for e in edits.values())))
        versions = {artifact.name: artifact.version for artifact in artifacts}
        patched, used, lifting = [], set[str](), set[str]()
        for artifact in artifacts:
            edited = edits.get((artifact.name, Version(artifact.version)))
            if edited and edited.edit.was_needed(versions):
                artifact = replace(artifact, requires=tuple(edited.table["requires-dist"]))
                used.update(edited.edit.patches)
                lifting.update(edited.edit.patches if edited.edit.lifts(versions) else ())
            patched.append(artifact)
        target = (problem.platform, problem.python, cell.axes["cuda"])
        lock = Lock("pypi", *target, tuple(patched), tuple(sorted(used)))
        return replace(lock, tightened=tuple(sorted(used - lifting)))

    def _edits(
        self, cell: Cell, problem: Problem, pins: Mapping[str, str], *, every: bool = False
    ) -> dict[tuple[str, Version], Edited]:
        """The edits to these packages; with `every`, also to any other that a patch names."""
        patches = self._matrix.patches
        names = set(pins)
        if every:
            keys = ("name", "name_in")
            named = (n for p in patches for key in keys for n in p.conditions.get(key, ()))
            names |= {name for name in named if requirement_name(name) == name}
        edits: dict[tuple[str, Version], Edited] = {}
        for name in sorted(names):
            build = next((build for build in problem.builds if build.name == name), None)
            pin = f"=={build.version}" if build else pins.get(name, "")
            version = pin.removeprefix("==") or None
            if any(patch.concerns(name, version) for patch in patches):
                theirs = build and build.url
                index = self._builds.pytorch(cell.axes["cuda"]) if theirs else self._index
                edits |= edits_for(index, patches, name, pin, problem.platform, problem.python)
        return edits

    def _refusal(self, problem: Problem, error: Unsolvable) -> Refused:
        """A requirement that does not solve even alone is unavailable. Otherwise pins clash."""
        for requirement in problem.requirements:
            if requirement_name(requirement) not in error.log or " @ " in requirement:
                continue
            alone = self._solve_alone(problem, requirement)
            if isinstance(alone, Unsolvable):
                self._check_system(
                    replace(problem, requirements=(requirement,), projects=()), alone
                )
                return Refused("unavailable", alone.cause, alone.log)
        cause = error.cause
        for requirement in problem.requirements:
            name = requirement_name(requirement)
            if requirement not in cause and re.search(rf"(?<![\w-]){name}[<>=!]", cause):
                cause += f"; the cell has {requirement}"
        return Refused("conflict", cause, error.log)

    def _check_system(self, problem: Problem, error: Unsolvable) -> None:
        """Raise if the index or this machine, and not the release, is at fault."""
        # uv reads a proxy's login page as an index that has nothing.
        self._index.files(requirement_name(problem.requirements[0]))
        if "platform tag" not in error.log:
            return
        try:
            solve(replace(problem, generic=True))
        except Unsolvable:
            return
        raise MachineError(f"this system is too old for these wheels: {error.cause}", error.log)


def _builds_in(lock: Lock) -> tuple[Artifact, ...]:
    """The wheels that the cuda axis chose, and not a local torch."""
    family = [a for a in lock.artifacts if a.name in FAMILY and lock.cuda != "default"]
    return tuple(a for a in family if not a.url or a.hashes[0].startswith(("sha256:", "file:")))


def _attempt(problem: Problem) -> tuple[Artifact, ...]:
    """Solve, and never call a release missing on the word of a cached index page."""
    try:
        return solve(problem)
    except Unsolvable as error:
        absent = ("no version", "not found", "available", "no wheels", "no usable", "yanked")
        if "--refresh" in problem.flags or not any(words in error.log for words in absent):
            raise
    return solve(replace(problem, flags=(*problem.flags, "--refresh")))


def _unpinned(text: str) -> str:
    requirement = Requirement(text)
    return requirement.name + (f"[{','.join(requirement.extras)}]" if requirement.extras else "")
