"""The runs that a patch rests on, and which package each failure is the fault of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from compatrix.answers.faults import Fault, recurring
from compatrix.answers.grading import Grade, complaints
from compatrix.answers.session import Session
from compatrix.answers.tracebacks import frames
from compatrix.envs.resolver import Resolver
from compatrix.model.cell import Cell
from compatrix.model.conda_names import pypi_name, spec_name
from compatrix.model.keys import case_of
from compatrix.model.markers import applies
from compatrix.model.names import requirement_name
from compatrix.model.row import Row
from compatrix.sources.lock import Lock
from compatrix.sources.protocol import Refused


@dataclass(frozen=True)
class Run:
    """A graded cell, and the session that ran it."""

    session: Session
    grade: Grade

    @property
    def cell(self) -> Cell:
        return self.grade.trial.cell

    @cached_property
    def lock(self) -> Lock | None:
        try:
            return self.session.solve(self.cell)
        except Refused:
            return None

    def in_cell(self, cell: Cell) -> "Run":
        """The same checks in another cell, held to the same standard."""
        return Run(self.session, self.session.grade([cell], self.grade.standard)[0])


def dependents(resolver: Resolver, lock: Lock, name: str, *, extras: bool = False) -> list[str]:
    """The packages of a lock that need `name`. With `extras`, also those that only may."""
    manifests = resolver.manifests(lock) or {}
    found = []
    for artifact in lock.artifacts:
        needs = []
        if artifact.origin == "conda":
            needs = [pypi_name(spec_name(line)) for line in artifact.record["package"]["depends"]]
        elif artifact.name in manifests:
            for text in manifests[artifact.name].requires:
                _, _, marker = text.partition(";")
                if extras or applies(marker, lock.platform, lock.python):
                    needs.append(requirement_name(text))
        if name in needs:
            found.append(artifact.name)
    return found


def at_fault(resolver: Resolver, name: str, run: Run) -> tuple[set[str], set[str]]:
    """The packages that break on this release of `name`, and those that only might."""
    assert run.lock is not None
    manifests = resolver.manifests(run.lock) or {}
    owners: dict[str, list[str]] = {}
    for package in (name, *dependents(resolver, run.lock, name, extras=True)):
        if package in manifests:
            for root in manifests[package].roots:
                owners.setdefault(root, []).append(package)
    culprits: set[str] = set()
    unexplained = []
    for fault in run.grade.faults:
        callers = _packages_in(fault.rows[0], name, owners)
        others = [package for package in callers if package != name]
        if others:
            culprits.add(others[-1])
        elif not callers:
            unexplained.append(fault)
        # Otherwise the case called `name` itself, and no package stands between them.
    if not unexplained:
        return culprits, set()
    suspects = set()
    for package in dependents(resolver, run.lock, name):
        if package in culprits or not _fails_without(package, run, unexplained):
            suspects.add(package)
    imported = _imported_by_cases(run, unexplained, owners)
    # A test tool or a dependency's dependency may just happen to need `name`.
    named = {*run.cell.pins, *map(requirement_name, resolver.matrix.packages), *imported}
    if len(suspects) == 1 and suspects <= named and name not in imported:
        return culprits | suspects, set()
    return culprits, suspects - culprits


def _imported_by_cases(
    run: Run, faults: Sequence[Fault], owners: Mapping[str, Sequence[str]]
) -> set[str]:
    failing = {case_of(fault.rows[0].case) for fault in faults}
    packages: set[str] = set()
    for check in run.session.trials.checks:
        if check.case.name in failing:
            for module in check.case.imports:
                packages.update(owners.get(module.partition(".")[0], ()))
    return packages


def _packages_in(row: Row, name: str, owners: Mapping[str, Sequence[str]]) -> list[str]:
    """Those that `pip check` names, or that its traceback goes through, the innermost last."""
    packages = []
    for complaint in complaints(row):
        for owner in owners.values():
            packages += sorted(complaint.packages.intersection(owner))
    callers: list[str] = []
    for frame in frames(row.log):
        if callers and not frame.module:
            # They only called the case back, so it is as if the case had called `name` itself.
            callers = [name]
        # A namespace such as `google` does not tell its packages apart.
        elif len(owners.get(frame.module, ())) == 1:
            callers.append(owners[frame.module][0])
    return [*packages, *callers]


def _fails_without(package: str, run: Run, faults: Sequence[Fault]) -> bool:
    """Whether the checks fail in just the same way where the package is not installed."""
    cell = Cell.of({axis: value for axis, value in run.cell.axes.items() if axis != package})
    if run.session.refusal(cell) or package in run.session.solve(cell).by_name:
        return False
    return len(recurring(faults, run.in_cell(cell).grade.faults)) == len(faults)
