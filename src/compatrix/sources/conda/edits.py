"""Pin patches and `--relax`, on both of conda's layers: the repodata, and the wheel metadata."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from compatrix.model.conda_names import pypi_name
from compatrix.model.patch import Patch, Record
from compatrix.sources import distinfo
from compatrix.sources.conda.packages import Package, spec_name
from compatrix.sources.conda.solver import Problem
from compatrix.sources.patching import Dependency, Edit, edit


@dataclass(frozen=True)
class Edited:
    published: Package
    patched: Package
    edit: Edit

    @property
    def changed(self) -> list[str]:
        """The PyPI names of the dependencies that differ."""
        specs = set(self.published.depends) ^ set(self.patched.depends)
        return sorted({pypi_name(spec_name(spec)) for spec in specs})

    @property
    def tightens(self) -> bool:
        # A build string is nothing that PyPI's specifiers can judge.
        added = set(self.patched.depends) - set(self.published.depends)
        return self.edit.tightens or any(len(spec.split()) > 2 for spec in added)

    def was_needed(self, solution: Mapping[str, Package]) -> bool:
        return self.tightens or self.lifts(solution)

    def lifts(self, solution: Mapping[str, Package]) -> bool:
        dropped = set(self.published.depends) - set(self.patched.depends)
        return not all(is_met(spec, solution) for spec in dropped)


def is_met(spec: str, solution: Mapping[str, Package]) -> bool:
    return spec_name(spec) in solution and solution[spec_name(spec)].matches(spec)


def edited(problem: Problem, patches: Sequence[Patch], package: Package) -> Edited | None:
    name = pypi_name(package.name)
    if not any(patch.concerns(name, package.version) for patch in patches):
        return None
    specs = {_dependency(spec): spec for spec in package.depends}
    record = Record(
        name,
        package.version,
        package.subdir,
        timestamp=package.timestamp,
        build=package.build,
        build_number=package.build_number,
    )
    if not (change := edit(patches, record, list(specs))):
        return None

    def spec(dependency: Dependency) -> str:
        head, gap, rest = dependency.text.partition(" ")
        return problem.conda_name(head) + gap + rest

    depends = tuple(specs.get(dependency) or spec(dependency) for dependency in change.after)
    return Edited(package, replace(package, depends=depends), change)


def with_edits(problem: Problem, edits: Iterable[Edited]) -> Problem:
    patched = {one.published: one.patched for one in edits}
    names = {package.name for package in patched}
    offered = {name: [patched.get(p, p) for p in problem.builds(name)] for name in names}
    return replace(problem, offered={**problem.offered, **offered})


def without_pins(problem: Problem, names: Collection[str]) -> Problem:
    """The same problem, with every package's pins on these conda names lifted."""

    def is_pin(spec: str) -> bool:
        return spec_name(spec) in names and spec != spec_name(spec)

    def lifted(package: Package) -> Package:
        depends = (spec_name(spec) if is_pin(spec) else spec for spec in package.depends)
        constrains = tuple(spec for spec in package.constrains if not is_pin(spec))
        return replace(package, depends=tuple(dict.fromkeys(depends)), constrains=constrains)

    own = [package for builds in problem.offered.values() for package in builds]
    roots = {*map(spec_name, problem.specs), *(spec_name(d) for p in own for d in p.depends)}
    pinning = {p.name for p in own if any(map(is_pin, (*p.depends, *p.constrains)))}
    for record in problem.channels.reachable(sorted(roots), problem.platform):
        if any(map(is_pin, (*record.depends, *record.constrains))):
            pinning.add(record.name.normalized)
    offered = {name: [lifted(package) for package in problem.builds(name)] for name in pinning}
    return replace(problem, offered={**problem.offered, **offered})


def as_requirements(package: Package) -> tuple[str, ...]:
    dependencies = (_dependency(spec) for spec in package.depends if not spec.startswith("_"))
    return tuple(dependency.as_pep508() for dependency in dependencies)


def redeclare(
    folder: Path, requires: Sequence[str], changed: Collection[str], installed: Collection[str]
) -> None:
    """Carry a patch over to a .dist-info folder. `installed` names what pip can see."""
    before = distinfo.dependencies((folder / "METADATA").read_text(encoding="utf-8"))
    kept = [d for d in before if d.name not in changed or "extra" in d.marker]
    patched = map(Dependency.from_pep508, requires)
    added = [d for d in patched if d.name in changed and d.name in installed]
    distinfo.declare(folder, [dependency.as_pep508() for dependency in (*kept, *added)])


def _dependency(spec: str) -> Dependency:
    rest = spec.strip()[len(spec_name(spec)) :]
    return Dependency(pypi_name(spec_name(spec)) + re.sub(r"^(?=[<>=!~])", " ", rest))
