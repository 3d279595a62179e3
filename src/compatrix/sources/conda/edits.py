"""Pin patches and `--relax`, on both of conda's layers: the repodata, and the wheel metadata."""

import itertools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from compatrix.model.conda_names import pypi_name, spec_name, spellings
from compatrix.model.names import package_name
from compatrix.model.patch import Patch, Record
from compatrix.sources import distinfo
from compatrix.sources.conda.packages import Package
from compatrix.sources.conda.solver import Problem
from compatrix.sources.patching import Dependency, Edit, edit

#: A package's whole name, at the start of a dependency or a pattern. `numpy*` has none.
_LEADING_NAME = re.compile(r"\w[\w.-]*(?=$|[ <>=!~]|\?\( \*\))")


@dataclass(frozen=True)
class Edited:
    """One build, before and after the patches that changed it."""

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
        """Whether the solver may now have to pass over something that it would have chosen."""
        old, new = self.published, self.patched
        if old.track_features != new.track_features:
            return True
        return _tightens(old.depends, new.depends) or _tightens(old.constrains, new.constrains)

    def patches_among(self, packages: Collection[str]) -> Sequence[str]:
        if self.published.name in packages:
            return self.edit.patches_on(packages)
        return ()

    def lifts(self, solution: Mapping[str, Package]) -> bool:
        """Whether the build as published forbids this solution."""
        dropped = set(self.published.depends) - set(self.patched.depends)
        for spec in set(self.published.constrains) - set(self.patched.constrains):
            if spec_name(spec) in solution:
                dropped.add(spec)
        return not all(is_met(spec, solution) for spec in dropped)


def _tightens(before: Sequence[str], after: Sequence[str]) -> bool:
    for spec in set(after) - set(before):
        # A build string, or conda's own syntax, is nothing that PyPI's specifiers can judge.
        _, *rest = _dependency(spec).text.split()
        if len(rest) > 1 or (rest not in ([], ["*"]) and not _dependency(spec).specifier):
            return True
    return Edit(tuple(map(_dependency, before)), tuple(map(_dependency, after)), ()).tightens


def is_met(spec: str, solution: Mapping[str, Package]) -> bool:
    return spec_name(spec) in solution and solution[spec_name(spec)].matches(spec)


def in_conda_names(problem: Problem, patches: Sequence[Patch]) -> list[Patch]:
    """A name that the channels have stays. Any other is read as PyPI's, so `torch` is pytorch."""
    if not patches:
        return []
    known = problem.channels.names(problem.platform) | problem.offered.keys()

    def spell(text: str) -> str:
        name = _LEADING_NAME.match(text)
        if not name or name[0] in known:
            return text
        for spelling in (*spellings(package_name(name[0])), name[0].lower()):
            if spelling in known:
                return spelling + text[name.end() :]
        return text

    return [patch.respelt(spell) for patch in patches]


def edited(patches: Sequence[Patch], package: Package) -> Edited | None:
    """`patches` have conda's names."""
    details = {
        **package.details,
        "noarch": package.noarch or None,
        "md5": package.md5,
        "sha256": package.sha256,
        "size": package.size,
    }
    record = Record(
        package.name,
        package.version,
        package.subdir,
        timestamp=package.details.get("timestamp", package.timestamp),
        build=package.build,
        build_number=package.build_number,
        constrains=package.constrains,
        track_features=package.track_features,
        file=package.file,
        details=details,
        is_wheel=False,
    )
    change = edit(patches, record, [Dependency(spec) for spec in package.depends])
    if not change:
        return None
    patched = replace(
        package,
        depends=tuple(dependency.text for dependency in change.after),
        constrains=change.constrains,
        track_features=change.track_features,
    )
    return Edited(package, patched, change)


def with_edits(problem: Problem, edits: Iterable[Edited]) -> Problem:
    patched = {one.published: one.patched for one in edits}
    names = {package.name for package in patched}
    offered = {}
    for name in names:
        offered[name] = [patched.get(p, p) for p in problem.builds(name)]
    return problem.offering(offered)


def without_pins(problem: Problem, names: Collection[str]) -> Problem:
    """The same problem, with every package's pins on these conda names lifted."""

    def is_pin(spec: str) -> bool:
        return spec_name(spec) in names and spec != spec_name(spec)

    def lifted(package: Package) -> Package:
        depends = []
        for spec in package.depends:
            depends.append(spec_name(spec) if is_pin(spec) else spec)
        constrains = tuple(spec for spec in package.constrains if not is_pin(spec))
        return replace(package, depends=tuple(dict.fromkeys(depends)), constrains=constrains)

    roots, pinning = set(map(spec_name, problem.specs)), set()
    for package in itertools.chain(*problem.offered.values()):
        roots.update(map(spec_name, package.depends))
        if any(map(is_pin, (*package.depends, *package.constrains))):
            pinning.add(package.name)
    for record in problem.channels.reachable(sorted(roots), problem.platform):
        if any(map(is_pin, (*record.depends, *record.constrains))):
            pinning.add(record.name.normalized)
    offered = {}
    for name in pinning:
        offered[name] = [lifted(package) for package in problem.builds(name)]
    return problem.offering(offered)


def as_requirements(package: Package) -> tuple[str, ...]:
    dependencies = (_dependency(spec) for spec in package.depends if not spec.startswith("_"))
    return tuple(dependency.as_pep508() for dependency in dependencies)


def redeclare(
    folder: Path, requires: Sequence[str], changed: Collection[str], installed: Collection[str]
) -> None:
    """Carry a patch over to a .dist-info folder. `installed` names what pip can see."""
    lines = []
    for dependency in distinfo.declared_in(folder):
        if dependency.name not in changed or "extra" in dependency.marker:
            lines.append(dependency.as_pep508())
    for dependency in map(Dependency.from_pep508, requires):
        if dependency.name in changed and dependency.name in installed:
            lines.append(dependency.as_pep508())
    distinfo.declare(folder, lines)


def _dependency(spec: str) -> Dependency:
    rest = spec.strip()[len(spec_name(spec)) :]
    return Dependency(pypi_name(spec_name(spec)) + re.sub(r"^(?=[<>=!~])", " ", rest))
