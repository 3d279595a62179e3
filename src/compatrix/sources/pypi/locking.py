"""From a problem to a lock: with the cell's builds, its patches and `--relax`."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from packaging.metadata import parse_email
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.model.markers import holds
from compatrix.model.matrix import Matrix
from compatrix.model.names import requirement_name
from compatrix.model.outcome import Outcome
from compatrix.model.patch import Patch, Record
from compatrix.sources import distinfo
from compatrix.sources.lock import Artifact, Lock
from compatrix.sources.patching import Dependency, Edit, edit
from compatrix.sources.policy import Unsolvable, solve_patched, solve_relaxed
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.alone import Alone
from compatrix.sources.pypi.builds import FAMILY, Builds, public
from compatrix.sources.pypi.index import Index, by_version
from compatrix.sources.pypi.solver import Problem, cause_of, solve
from compatrix.sources.pypi.tags import wheel_for
from compatrix.sources.unknown import asked_for, unknown_package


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


def _edits_for(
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


@dataclass(frozen=True)
class Locker:
    """Solves the problems of one cell, and says why one has no solution."""

    matrix: Matrix
    builds: Builds
    alone: Alone
    #: The cell's value of that axis.
    cuda: str
    #: A specifier for each package that the cell names. It is empty where the solver chooses.
    pins: Mapping[str, str]

    def lock(self, problem: Problem) -> Lock:
        """The solver picks releases; each of torch's family then gets the cell's build."""
        lock = self._relaxed(problem)
        if self.cuda == "default":
            return lock
        for name in FAMILY:
            artifact = lock.by_name.get(name)
            if not artifact or artifact.url or any(b.name == name for b in problem.builds):
                continue
            version = public(artifact.version)
            sign = "=="
            if name == "torch":
                sign = ">=" if problem.lowest else "<="
            build, *companions = self.builds.choose(
                problem, self.cuda, name, sign + version, oldest=problem.lowest
            )
            problem = replace(problem, builds=(*problem.builds, build, *companions))
            if (build.version, build.hashes) == (artifact.version, artifact.hashes):
                continue
            try:
                lock = self._relaxed(problem)
            except Refused:
                if public(build.version) != version:
                    # The other pins want the release that lacks this build, so say that.
                    self.builds.choose(problem, self.cuda, name, f"=={version}")
                raise
        return lock

    def _relaxed(self, problem: Problem) -> Lock:
        relax = self.matrix.relax
        # An axis takes the place of a project's override, as it does of a pin.
        pinned = [name for name, pin in self.pins.items() if pin]
        taken = set(pinned)
        taken.update(map(requirement_name, problem.overrides), problem.by_url, problem.held)
        own = []
        for one in self.matrix.environment.overrides:
            if requirement_name(one) not in taken:
                own.append(one)
        # A lock's folders and URLs are held by overrides, which the user never wrote.
        by_url = problem.held.keys() & map(requirement_name, problem.overrides)
        problem = replace(problem, overrides=(*problem.overrides, *own))
        problem = _without_pins(problem, self.matrix.environment.overridden)
        problem = _keeping_extras(problem, by_url.difference(self.matrix.environment.overridden))
        lifted = set(relax).difference(map(requirement_name, problem.overrides))
        loose = _without_pins(_keeping_extras(problem, lifted), lifted)
        try:
            return solve_relaxed(
                relax, pinned, lambda: self._patched(problem), lambda: self._patched(loose)
            )
        except Unsolvable as error:
            raise self._refusal(loose, error) from None

    def _patched(self, problem: Problem) -> Lock:
        def tightened_in(artifacts: Sequence[Artifact]) -> list[str]:
            names = []
            for artifact in artifacts:
                edits = self._edits(problem, artifact.name, f"=={artifact.version}")
                if any(edited.edit.tightens for edited in edits):
                    names.append(artifact.name)
            return names

        edits_to = partial(self._edits_to, problem)
        solution = solve_patched(partial(_solve_edited, problem), tightened_in, edits_to)
        return self._as_lock(problem, *solution)

    def _edits_to(self, problem: Problem, name: str) -> list[Edited]:
        return self._edits(problem, name, self.pins.get(name, ""))

    def _edits(self, problem: Problem, name: str, wanted: str) -> list[Edited]:
        """What the patches do to a package's releases within the specifier `wanted`."""
        index = problem.index
        for build in problem.builds:
            if build.name == name:
                wanted = f"=={build.version}"
                is_usual = any(str(f.version) == build.version for f in index.files(name))
                if build.url and not (is_usual and "+" in build.version):
                    index = self.builds.pytorch(self.cuda)
        version = None
        if wanted.startswith("==") and not wanted.endswith("*"):
            version = wanted.removeprefix("==")
        patches = []
        for patch in self.matrix.patches:
            if patch.concerns(name, version):
                patches.append(patch)
        if not patches or name in problem.by_url:
            return []
        return _edits_for(index, patches, name, wanted, problem.platform, problem.python)

    def _as_lock(
        self, problem: Problem, artifacts: Sequence[Artifact], edits: Sequence[Edited]
    ) -> Lock:
        """An artifact is marked as patched only if the solution owes something to that."""
        by_release = {(edited.name, edited.version): edited for edited in edits}
        versions = {artifact.name: artifact.version for artifact in artifacts}
        patched = list(artifacts)
        used: set[str] = set()
        lifting: set[str] = set()
        for number, artifact in enumerate(artifacts):
            edited = by_release.get((artifact.name, Version(artifact.version)))
            if edited and _lifts(problem, edited, edits, versions):
                lifting.update(edited.edit.patches)
            elif not edited or not edited.edit.tightens:
                continue
            used.update(edited.edit.patches)
            patched[number] = replace(artifact, requires=tuple(edited.table["requires-dist"]))
        return Lock(
            "pypi",
            problem.platform,
            problem.python,
            self.cuda,
            artifacts=tuple(patched),
            patches=tuple(sorted(used)),
            tightened=tuple(sorted(used - lifting)),
        )

    def _refusal(self, problem: Problem, error: Unsolvable) -> Exception:
        """A requirement that does not solve even alone is unavailable. Otherwise pins clash."""
        for requirement in problem.requirements:
            name = requirement_name(requirement)
            if error.is_due_to_patches or name not in error.log or name in problem.off_index:
                continue
            alone = self._unsolvable_alone(problem, requirement)
            if alone:
                where = asked_for(self.matrix, name)
                # In a matrix with conda-forge, that source says whether anyone has the package.
                only_pypi = list(self.matrix.axes["source"].values) == ["pypi"]
                if where and only_pypi and not problem.index.files(name):
                    return unknown_package(name, where)
                cause = alone.naming_patches(cause_of(alone.log))
                return Refused(Outcome.UNAVAILABLE, cause, alone.log)
        cause = cause_of(error.log)
        for requirement in problem.requirements:
            name = requirement_name(requirement)
            if requirement not in cause and re.search(rf"(?<![\w-]){name}[<>=!]", cause):
                cause += f"; the cell has {requirement}"
        return Refused(Outcome.CONFLICT, error.naming_patches(cause), error.log)

    def _unsolvable_alone(self, problem: Problem, requirement: str) -> Unsolvable | None:
        """Why a requirement has no solution by itself, even with the patches."""

        def solve_alone(edits: Sequence[Edited]) -> None:
            edited = replace(problem, metadata=tuple(one.table for one in edits))
            # Beside what an environment holds, a requirement is never alone with its dependencies.
            found = self.alone.solve(edited, requirement, no_deps=bool(problem.constraints))
            if isinstance(found, Unsolvable):
                # A copy, as other cells are given the same answer.
                raise Unsolvable(found.log, found.packages)

        try:
            solve_patched(solve_alone, lambda _: (), partial(self._edits_to, problem))
        except Unsolvable as error:
            return error
        return None


def _solve_edited(problem: Problem, edits: Sequence[Edited]) -> tuple[Artifact, ...]:
    return solve(replace(problem, metadata=tuple(edited.table for edited in edits)))


def _lifts(
    problem: Problem, edited: Edited, edits: Sequence[Edited], versions: Mapping[str, str]
) -> bool:
    """Whether a release as published forbids the solution that was found with all the `edits`."""
    if edited.edit.lifts(versions):
        return True
    if not edited.edit.lifts(versions, in_extras=True):
        return False
    # Only the solver knows whether anything asks for that extra.
    try:
        without = _solve_edited(problem, [one for one in edits if one is not edited])
    except Unsolvable:
        return True
    return versions != {artifact.name: artifact.version for artifact in without}


def _only_applying(problem: Problem, names: Collection[str]) -> Problem:
    """Without the requirements on these packages that are for other platforms or Pythons."""
    kept = []
    for text in problem.requirements:
        marker = Requirement(text).marker if requirement_name(text) in names else None
        if not marker or holds(marker, problem.platform, problem.python):
            kept.append(text)
    return replace(problem, requirements=tuple(kept))


def _without_pins(problem: Problem, names: Collection[str]) -> Problem:
    """With every pin on these packages set aside, but for the cell's first.

    An override replaces each requirement on its name, and so has to have all their extras. One
    whose marker does not hold leaves the package out, as a lock that has it only elsewhere does.
    """
    open_names = set(names).difference(map(requirement_name, problem.overrides))
    if not open_names:
        return problem
    own = _asked_of(problem, open_names)
    first = {requirement_name(text): text for text in reversed(problem.requirements)}
    overrides = [str(own.get(name) or first.get(name, name)) for name in sorted(open_names)]
    return replace(problem, overrides=(*problem.overrides, *overrides))


def _keeping_extras(problem: Problem, names: Collection[str]) -> Problem:
    """So that overrides on these packages leave all that is asked of them, but for the pins."""
    problem = _only_applying(problem, names)
    asked, overrides = _asked_of(problem, names), []
    for text in problem.overrides:
        name = requirement_name(text)
        if name in asked and asked[name].extras:
            text = text.replace(name, f"{name}[{','.join(sorted(asked[name].extras))}]", 1)
        overrides.append(text)
    return replace(problem, overrides=tuple(overrides), unpinned=problem.unpinned.union(names))


def _asked_of(problem: Problem, names: Collection[str]) -> dict[str, Requirement]:
    """The cell's first requirement on each of these packages, with the extras of the others."""
    asked: dict[str, Requirement] = {}
    for text in _only_applying(problem, names).requirements:
        if requirement_name(text) in names:
            requirement = Requirement(text)
            asked.setdefault(requirement_name(text), requirement).extras |= requirement.extras
    return asked
