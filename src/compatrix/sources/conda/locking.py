"""From a problem to a lock: as published, then with patches, then with `--relax`."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from compatrix.errors import MachineError
from compatrix.model.cell import Cell
from compatrix.model.conda_names import pypi_name
from compatrix.model.matrix import Matrix
from compatrix.model.names import requirement_name
from compatrix.sources.conda import edits
from compatrix.sources.conda.clashes import clash, flattened
from compatrix.sources.conda.edits import Edited
from compatrix.sources.conda.packages import Package, spec_name
from compatrix.sources.conda.solver import Problem, Unsolvable, solve
from compatrix.sources.conda.specs import candidates
from compatrix.sources.lock import Artifact, Lock
from compatrix.sources.protocol import Refused


def locked(lock: Lock) -> list[Package]:
    """A lock's conda packages, with the dependencies that they were solved under."""
    return [Package.from_dict(a.record["package"]) for a in lock.artifacts if a.origin == "conda"]


@dataclass(frozen=True)
class Locker:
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
        relax = {problem.conda_name(n): n for n in self.matrix.relax}
        try:
            strict = self._patched(problem)
        except Unsolvable:
            if not relax:
                raise
            strict = None
        pinned = {spec_name(spec) for spec in problem.specs if " ==" in spec}
        if strict and all(c in pinned or n not in strict.by_name for c, n in relax.items()):
            return strict
        loose = self._patched(edits.without_pins(problem, relax))
        if strict and strict.versions == loose.versions:
            return strict
        return replace(loose, relaxed=tuple(n for n in relax.values() if n in loose.by_name))

    def absence(self, spec: str) -> Refused:
        """Only what was looked for and where: a mirror may lack what its channel has."""
        axes = self.cell.axes
        terms = [axes["platform"], f"Python {axes['python']}"]
        terms += [f"cuda {axes['cuda']}"] if axes["cuda"] != "default" else []
        terms += [f"{key} {value}" for key, value in self.cell.variants.items()]
        as_of = axes.get("as-of", self.matrix.as_of)
        when = f" as of {as_of}" if as_of else ""
        return Refused("unavailable", f"no build of {spec} was found for {', '.join(terms)}{when}")

    def _patched(self, problem: Problem) -> Lock:
        try:
            packages = solve(problem)
        except Unsolvable:
            if not (changes := self._edits(problem, ())):
                raise
        else:
            if not any(one.tightens for one in self._edited(problem, packages)):
                return self._as_lock(packages, [])
            changes = self._edits(problem, packages)
        packages = solve(edits.with_edits(problem, changes))
        solution = {package.name: package for package in packages}
        chosen = [one for one in changes if solution.get(one.patched.name) == one.patched]
        needed = [one for one in chosen if one.was_needed(solution)]
        solution |= {one.published.name: one.published for one in chosen if one not in needed}
        return self._as_lock(tuple(solution.values()), needed)

    def _edits(self, problem: Problem, solution: Sequence[Package]) -> list[Edited]:
        """What the patches do to every build of the packages at hand, and of any that they name."""
        patches = self.matrix.patches
        named = {n for p in patches for k in ("name", "name_in") for n in p.conditions.get(k, ())}
        names = {*map(spec_name, problem.specs), *(package.name for package in solution)}
        for name in named:
            if requirement_name(name) == name:
                names.add(problem.conda_name(name))
        concerned = [n for n in sorted(names) if any(p.concerns(pypi_name(n)) for p in patches)]
        return self._edited(problem, (p for name in concerned for p in problem.builds(name)))

    def _edited(self, problem: Problem, packages: Iterable[Package]) -> list[Edited]:
        patches = self.matrix.patches
        found = (edits.edited(problem, patches, p) for p in packages if p.name not in self.settled)
        return [one for one in found if one]

    def _as_lock(self, packages: Sequence[Package], needed: Sequence[Edited]) -> Lock:
        changes = {one.patched.name: one for one in needed}
        artifacts: dict[str, Artifact] = {}
        # Of two spellings, such as typing-extensions and typing_extensions, one is an empty alias.
        for package in sorted(packages, key=lambda p: (p.name not in self.settled, -p.size)):
            name = pypi_name(package.name)
            name = f"conda-{name}" if name in artifacts else name
            change = changes.get(package.name)
            artifacts[name] = Artifact(
                name,
                package.version,
                (f"sha256:{package.sha256}" if package.sha256 else f"md5:{package.md5}",),
                origin="conda",
                build=package.build,
                requires=edits.as_requirements(package) if change else None,
                record={"package": package.as_dict(), "changed": change.changed if change else []},
            )
        axes, solution = self.cell.axes, {package.name: package for package in packages}
        used = {name for one in needed for name in one.edit.patches}
        lifting = {name for one in needed if one.lifts(solution) for name in one.edit.patches}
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
            return MachineError(f"this system is too old: {flattened(error.log)}", error.log)
        open_specs = [spec for spec in problem.specs if spec_name(spec) not in self.settled]
        for spec in open_specs:
            if not candidates(problem, spec, python):
                absence = self.absence(spec)
                return Refused("unavailable", absence.cause, error.log)
        free = {
            name: builds for name, builds in problem.offered.items() if name not in self.settled
        }
        for spec in open_specs:
            try:
                alone = (f"python {python}.*", spec)
                self.attempt(replace(problem, specs=alone, offered=free, generic=True))
            except Unsolvable as reason:
                return Refused("unavailable", flattened(reason.log), reason.log)
        patched = edits.with_edits(problem, self._edits(problem, ()))
        return Refused("conflict", clash(patched, python, error.log), error.log)
