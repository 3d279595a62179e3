"""From a problem to a lock: with the cell's builds, its patches and `--relax`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from packaging.version import Version

from compatrix.model.matrix import Matrix
from compatrix.model.names import requirement_name
from compatrix.model.outcome import Outcome
from compatrix.sources.lock import Artifact, Lock
from compatrix.sources.policy import Unsolvable, solve_patched, solve_relaxed
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.alone import Alone
from compatrix.sources.pypi.builds import FAMILY, Builds, public
from compatrix.sources.pypi.edits import Edited, edits_for, lifts, solve_edited
from compatrix.sources.pypi.overriding import keeping_extras, without_pins
from compatrix.sources.pypi.solver import Problem, cause_of
from compatrix.sources.unknown import asked_for, unknown_package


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
        problem = without_pins(problem, self.matrix.environment.overridden)
        problem = keeping_extras(problem, by_url.difference(self.matrix.environment.overridden))
        lifted = set(relax).difference(map(requirement_name, problem.overrides))
        loose = without_pins(keeping_extras(problem, lifted), lifted)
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
        solution = solve_patched(partial(solve_edited, problem), tightened_in, edits_to)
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
        return edits_for(index, patches, name, wanted, problem.platform, problem.python)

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
            if edited and lifts(problem, edited, edits, versions):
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
