"""From the breaks to repodata patches and constraints, each proved by the solver."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.answers.advice.actions import Repin
from compatrix.answers.advice.documents import Amendment, patch_files
from compatrix.answers.advice.patches import PatchedSolver
from compatrix.answers.advice.published import Published, is_published
from compatrix.answers.downstream.boundary import Boundary
from compatrix.answers.downstream.change import Change
from compatrix.answers.downstream.pairing import Setup
from compatrix.answers.downstream.sweep import Findings
from compatrix.answers.downstream.trials import SweepTrials
from compatrix.model.axes import exact
from compatrix.model.patch import Action
from compatrix.results.sweeps import Status
from compatrix.sources import bounds
from compatrix.sources.conda.packages import admits
from compatrix.sources.lock import Lock


@dataclass
class Remedies:
    #: The text of each file, by its name.
    files: dict[str, str] = field(default_factory=dict)
    #: For each release that is patched, its builds that admit the first bad release.
    builds: dict[tuple[str, str], list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def remedies(trials: SweepTrials, change: Change, findings: Findings) -> Remedies:
    writer = _Writer(trials, change, findings)
    by_package = defaultdict(list)
    for one in findings.boundaries:
        by_package[one.found.name].append(one)
    for name, own in by_package.items():
        writer.add(name, own)
    if change.base.axes["source"] == "pypi":
        writer.add_constraints()
    return writer.result


class _Writer:
    def __init__(self, trials: SweepTrials, change: Change, findings: Findings) -> None:
        self._trials, self._change, self._findings = trials, change, findings
        self._published = Published(trials.runner.resolver, change.name)
        self._proved: dict[str, list[Boundary]] = {}
        #: The packages of which every dependent can take a newer release than any that broke.
        self._has_newer: set[str] = set()
        self.result = Remedies()

    def add(self, name: str, boundaries: Sequence[Boundary]) -> None:
        """One file for all of a package's releases."""
        amendments, kept = [], []
        for one in boundaries:
            lock = self._trials.of(one.found.old.matrix, [one.found.check]).lock(one.found.old.cell)
            title = f"{name} {one.found.version}"
            if not one.can_be_bounded:
                cause = "the new build has the version of a release that works"
                self.result.notes.append(f"No patch for {title}: {cause}.")
            elif name == self._change.patched:
                narrower = f"{self._change.name}{one.bound}"
                self.result.notes.append(f"{title} itself breaks: narrow its patch to {narrower}.")
            elif not is_published(lock.by_name[name]):
                self.result.notes.append(f"No patch for {title}: it is not published.")
            else:
                amendments.append(self._amendment(one, lock))
                kept.append(one)
        if not kept:
            return
        patches = patch_files(self._change.name, amendments)
        solver = PatchedSolver(patches)
        disproof = self._disproof(solver, kept)
        if disproof:
            self.result.notes.append(f"No patch for {name}: {disproof}.")
            return
        self._proved[name] = kept
        self.result.files |= patches
        self._note_fallback(solver, name)

    def _amendment(self, one: Boundary, lock: Lock) -> Amendment:
        name = one.found.name
        declaration = self._published.declaration(lock, name)
        bad = set(map(_final, one.bad)) - one.good.keys() or set(one.bad)
        releases = sorted({*self._change.releases, *one.good, *bad}, key=Version)
        wanted = Repin(releases, one.good, bad, (), declaration.is_wheel)
        if declaration.lines and all(declaration.builds.values()):
            found = wanted.actions(declaration.lines, declaration.in_force)
        else:
            # It gets the package from another or from an extra, at least in one of its builds.
            found = [self._constraint(one, is_wheel=declaration.is_wheel)]
        affected = self.result.builds.setdefault((name, one.found.version), [])
        for file, lines in sorted(declaration.builds.items()):
            if all(admits(line, one.first_bad) for line in lines):
                affected.append(file)
        return Amendment(declaration, one.good, one.bad, found)

    def _constraint(self, one: Boundary, *, is_wheel: bool) -> Action:
        assert one.bound is not None
        if is_wheel:
            return Action("add_depends", (f"{self._change.name} {one.bound}",), {})
        clauses = []
        for clause in one.bound.split(","):
            is_cap = clause.startswith("<")
            clauses.append(bounds.below(clause[1:].split(".")) if is_cap else clause)
        name = self._trials.channels.conda_name(
            self._change.name, self._change.base.axes["platform"]
        )
        return Action("add_constrains", (f"{name} {','.join(clauses)}",), {})

    def _disproof(self, solver: PatchedSolver, boundaries: Sequence[Boundary]) -> str:
        """How a solve shows the patch to be wrong. Empty if it is right."""
        for one in boundaries:
            held = {one.found.name: exact(one.found.version)}
            pair = f"{one.found.version} with {self._change.name}"
            for release, setup in one.bad.items():
                if solver.solve(setup.matrix, setup.cell.with_axes(held)):
                    return f"it would still admit {pair} {release}, which fails"
            for release, setup in one.good.items():
                if not solver.solve(setup.matrix, setup.cell.with_axes(held)):
                    return f"it would keep out {pair} {release}, which passes"
        return ""

    def _note_fallback(self, solver: PatchedSolver, name: str) -> None:
        """Kept from some releases, a solver takes another. Say if that is not known to work."""
        change = self._change
        alone = change.base.with_axes({change.name: change.new.value})
        setups = {"": Setup(change.new.version, change.new.matrix, alone)}
        for found in self._findings.breaks:
            if found.name == name != found.dependent.name:
                setups[f" for {found.dependent.name} {found.dependent_version}"] = found.new
        patched = [Version(one.found.version) for one in self._proved[name]]
        has_newer = True
        for whom, setup in setups.items():
            lock = solver.solve(setup.matrix, setup.cell.with_axes({name: "auto"}))
            if lock is None:
                has_newer = False
                continue
            taken = Version(lock.versions[name])
            status = self._status(name, taken)
            if taken <= max(patched) or status in (Status.BROKEN, Status.ALREADY_BROKEN):
                has_newer = False
            # A patched release still solves where its pin is under an extra.
            if status not in (Status.SAME, Status.FIXED) and taken not in patched:
                self.result.notes.append(
                    f"With {name}'s patch, the solver takes {name} {taken}{whom} beside "
                    f"{change.name} {change.new.version}, and that was not seen to work."
                )
        if has_newer:
            self._has_newer.add(name)

    def _status(self, name: str, version: Version) -> Status | None:
        for entry in self._findings.entries:
            if entry.name == name and entry.version and Version(entry.version) == version:
                return entry.status
        return None

    def add_constraints(self) -> None:
        """PyPI has no patches. These keep an installer from every pair that broke.

        Where a dependent has a newer release to take, only its broken ones are kept out.
        """
        lines, change = [], self._change
        for name, boundaries in self._proved.items():
            *older, newest = sorted(boundaries, key=lambda one: Version(one.found.version))
            if name in self._has_newer:
                unwanted = [*older, newest]
            else:
                lines.append(f"{change.name}{newest.bound}  # {name} {newest.found.version}")
                admitted = SpecifierSet(newest.bound or "")
                unwanted = [one for one in older if any(admitted.filter(one.bad, prereleases=True))]
            if unwanted:
                excluded = ",".join(f"!={one.found.version}" for one in unwanted)
                lines.append(f"{name}{excluded}  # with {change.name} {change.new.version}")
        if lines:
            file = f"{change.name}-{change.new.version}-constraints.txt"
            self.result.files[file] = "\n".join(lines) + "\n"


def _final(release: str) -> str:
    """A cap is for the release that a pre-release leads to."""
    version = Version(release)
    return version.base_version if version.is_prerelease else version.public
