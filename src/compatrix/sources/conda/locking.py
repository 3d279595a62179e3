"""From a problem to a lock: as published, then with patches, then with `--relax`."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from compatrix.errors import MachineError
from compatrix.model.cell import Cell
from compatrix.model.conda_names import row_names, spec_name
from compatrix.model.matrix import Matrix
from compatrix.model.outcome import Outcome
from compatrix.model.patch import Patch
from compatrix.sources.conda import edits
from compatrix.sources.conda.clashes import clash, flattened
from compatrix.sources.conda.edits import Edited
from compatrix.sources.conda.packages import Package
from compatrix.sources.conda.solver import Problem, solve
from compatrix.sources.conda.specs import candidates
from compatrix.sources.lock import Artifact, Lock
from compatrix.sources.policy import Unsolvable, solve_patched, solve_relaxed
from compatrix.sources.protocol import Refused


def locked(lock: Lock) -> list[Package]:
    """A lock's conda packages, with the dependencies that they were solved under."""
    return [Package.from_dict(a.record["package"]) for a in lock.of_origin("conda")]


@dataclass(frozen=True)
class Locker:
    """Solves the problems of one cell, and says why one has no solution."""

    matrix: Matrix
    cell: Cell
    #: Conda names that an earlier solve has settled, patches and all.
    settled: Collection[str] = ()

    def lock(self, problem: Problem) -> Lock:
        try:
            return self.attempt(problem)
        except Unsolvable as error:
            raise self._refusal(problem, error) from None

    def fits(self, problem: Problem) -> bool:
        try:
            self.attempt(problem)
        except Unsolvable:
            return False
        return True

    def attempt(self, problem: Problem) -> Lock:
        """Raises Unsolvable, where `lock` goes on to find the cause."""
        relax = {name: problem.conda_name(name) for name in self.matrix.relax}
        exact = set()
        for spec in problem.specs:
            if " ==" in spec:
                exact.add(spec_name(spec))
        return solve_relaxed(
            self.matrix.relax,
            [name for name, conda_name in relax.items() if conda_name in exact],
            lambda: self._patched(problem),
            lambda: self._patched(edits.without_pins(problem, relax.values())),
        )

    def absence(self, spec: str, log: str = "") -> Refused:
        """Only what was looked for and where: a mirror may lack what its channel has."""
        axes = self.cell.axes
        terms = [axes["platform"], f"Python {axes['python']}"]
        if axes["cuda"] != "default":
            terms.append(f"cuda {axes['cuda']}")
        terms += [f"{key} {value}" for key, value in self.cell.variants.items()]
        as_of = axes.get("as-of", self.matrix.as_of)
        when = f" as of {as_of}" if as_of else ""
        cause = f"no build of {spec} was found for {', '.join(terms)}{when}"
        return Refused(Outcome.UNAVAILABLE, cause, log)

    def _patched(self, problem: Problem) -> Lock:
        patches = edits.in_conda_names(problem, self.matrix.patches)

        def solve_with(changes: Sequence[Edited]) -> tuple[Package, ...]:
            return solve(edits.with_edits(problem, changes))

        def tightened_in(packages: Sequence[Package]) -> list[str]:
            return [one.published.name for one in self._edited(patches, packages) if one.tightens]

        def edits_to(name: str) -> list[Edited]:
            if not patches:
                return []
            if name not in problem.offered and name not in problem.channels.names(problem.platform):
                return []
            builds = problem.builds(name)
            for spec in problem.specs:
                if spec_name(spec) == name:
                    builds = [package for package in builds if package.matches(spec)]
            return self._edited(patches, builds)

        packages, changes = solve_patched(solve_with, tightened_in, edits_to)
        solution = {package.name: package for package in packages}
        needed, published = [], {}
        for one in changes:
            if solution.get(one.patched.name) != one.patched:
                continue
            if one.tightens or one.lifts(solution):
                needed.append(one)
            else:
                published[one.published.name] = one.published
        solution |= published
        return self.as_lock(list(solution.values()), needed)

    def _edited(self, patches: Sequence[Patch], packages: Iterable[Package]) -> list[Edited]:
        changes = []
        for package in packages:
            change = edits.edited(patches, package) if patches else None
            if change and package.name not in self.settled:
                changes.append(change)
        return changes

    def as_lock(self, packages: Sequence[Package], needed: Sequence[Edited] = ()) -> Lock:
        changes = {one.patched.name: one for one in needed}
        artifacts: dict[str, Artifact] = {}
        names = row_names({package.name: package.depends for package in packages}, self.settled)
        for package in packages:
            name = names[package.name]
            change = changes.get(package.name)
            artifacts[name] = Artifact(
                name,
                package.version,
                (f"sha256:{package.sha256}" if package.sha256 else f"md5:{package.md5}",),
                origin="conda",
                build=package.build,
                requires=edits.as_requirements(package) if change else None,
                record={
                    "package": package.as_dict(),
                    "changed": change.changed if change else [],
                    "size": package.size,
                },
            )
        axes, solution = self.cell.axes, {package.name: package for package in packages}
        used: set[str] = set()
        lifting: set[str] = set()
        for one in needed:
            used.update(one.edit.patches)
            if one.lifts(solution):
                lifting.update(one.edit.patches)
        return Lock(
            axes["source"],
            axes["platform"],
            axes["python"],
            axes["cuda"],
            artifacts=tuple(artifacts[name] for name in sorted(artifacts)),
            patches=tuple(sorted(used)),
            tightened=tuple(sorted(used - lifting)),
        )

    def _refusal(self, problem: Problem, error: Unsolvable) -> Exception:
        """A spec that does not solve even alone is unavailable. Otherwise pins clash."""
        python = self.cell.axes["python"]
        if self.fits(replace(problem, generic=True)):
            return MachineError(
                f"this system is too old: {flattened(problem, error.log)}", error.log
            )
        open_specs = []
        for spec in problem.specs:
            if spec_name(spec) not in self.settled:
                open_specs.append(spec)
        for spec in open_specs:
            if not candidates(problem, spec, python):
                return self.absence(spec, error.log)
        patches = edits.in_conda_names(problem, self.matrix.patches)
        named = []
        for spec in open_specs:
            named += problem.builds(spec_name(spec))
        patched = edits.with_edits(problem, self._edited(patches, named))
        if not error.is_due_to_patches:
            reason = self._unsolvable_alone(problem, open_specs)
            if reason:
                cause = reason.naming_patches(flattened(problem, reason.log))
                return Refused(Outcome.UNAVAILABLE, cause, reason.log)
        cause = error.naming_patches(clash(patched, python, error.log))
        return Refused(Outcome.CONFLICT, cause, error.log)

    def _unsolvable_alone(self, problem: Problem, specs: Sequence[str]) -> Unsolvable | None:
        free = {}
        for name, builds in problem.offered.items():
            if name not in self.settled:
                free[name] = builds
        for spec in specs:
            try:
                alone = (f"python {self.cell.axes['python']}.*", spec)
                self.attempt(replace(problem, specs=alone, offered=free, generic=True))
            except Unsolvable as reason:
                return reason
        return None
