"""Repodata patches that keep out the releases that failed, proved by the solver."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from packaging.version import Version

from compatrix.answers.advice.actions import Repin
from compatrix.answers.advice.documents import Amendment, patch_files, read_back
from compatrix.answers.advice.evidence import Run, at_fault, dependents
from compatrix.answers.advice.published import Declaration, Published, is_published
from compatrix.answers.releases import public
from compatrix.answers.session import Session
from compatrix.envs.resolver import Resolver
from compatrix.model.axes import exact
from compatrix.model.cell import Cell
from compatrix.model.matrix import Matrix
from compatrix.model.names import requirement_name
from compatrix.model.patch import Action
from compatrix.model.words import listed
from compatrix.sources.lock import Lock
from compatrix.sources.protocol import Refused, Source
from compatrix.sources.registry import open_source
from compatrix.system import cache


@dataclass(frozen=True)
class Proposal:
    #: The text of each patch, by the name of its file.
    patches: Mapping[str, str] = field(default_factory=dict)
    #: What was found on the way, in sentences.
    notes: Sequence[str] = ()
    #: Why there is no patch.
    obstacle: str = ""


def propose(
    session: Session,
    name: str,
    releases: Sequence[str],
    runs: Sequence[Run],
    culprit: str | None = None,
) -> Proposal:
    """Patches for the packages that need `name`, from runs on some of its `releases`.

    Given a `culprit`, every failure is its fault, and no other package is patched.
    """
    with cache.in_use():
        return _Proposer(session.trials.runner.resolver, name, releases, culprit).propose(runs)


@dataclass
class _Dependent:
    """One release of a package that needs the dependency, and how it fared on each of those."""

    package: str
    declaration: Declaration
    #: By the release of the dependency.
    good: dict[str, Run] = field(default_factory=dict)
    bad: dict[str, Run] = field(default_factory=dict)
    #: Releases that it must not be loosened for: they fail with it, or others forbid them too.
    doubtful: set[str] = field(default_factory=set)


class _Proposer:
    def __init__(
        self, resolver: Resolver, name: str, releases: Sequence[str], culprit: str | None
    ) -> None:
        self._resolver, self._name, self._culprit = resolver, name, culprit
        self._matrix = resolver.matrix
        self._releases = {Version(release): release for release in releases}
        self._published = Published(resolver, name)
        self._dependents: dict[tuple[str, str], _Dependent] = {}
        self._good: set[str] = set()
        self._notes: list[str] = []

    def propose(self, runs: Sequence[Run]) -> Proposal:
        self._gather(runs)
        if not self._good:
            return Proposal(obstacle="no release is good")
        for dependent in list(self._dependents.values()):
            self._cover_older_releases(dependent)
        self._drop_useless_loosening()
        patches = self._patches()
        own = {f"{patch.name}.yaml" for patch in self._matrix.patches}
        in_force = sorted(own & patches.keys())
        if in_force:
            obstacle = f"{listed(in_force)} was in force; move it away to measure without it"
        elif patches:
            obstacle = self._disproof()
        elif any(run.grade.faults for run in runs):
            obstacle = f"no published package was shown to admit a {self._name} that breaks it"
        else:
            obstacle = "nothing failed, and no pin has to be lifted"
        notes = list(dict.fromkeys(self._notes))
        return Proposal({} if obstacle else patches, notes, obstacle)

    def _gather(self, runs: Sequence[Run]) -> None:
        unproved: set[str] = set()
        for run in runs:
            if run.lock is None or self._name not in run.lock.by_name:
                continue
            release = self._release_in(run.lock)
            (self._good if run.grade.is_good else unproved).add(release)
            if not run.grade.is_good and not run.grade.faults:
                continue
            culprits = self._culprits(run, release)
            for package in sorted({*culprits, *dependents(self._resolver, run.lock, self._name)}):
                if self._culprit not in (None, package):
                    continue
                if not is_published(run.lock.by_name[package]):
                    if package in culprits:
                        self._notes.append(f"{package} is not published; edit its own pin.")
                    continue
                dependent = self._dependent(run.lock, package)
                if run.grade.is_good:
                    dependent.good[release] = run
                else:
                    dependent.doubtful.add(release)
                if package in culprits:
                    dependent.bad[release] = run
        self._good -= unproved

    def _culprits(self, run: Run, release: str) -> set[str]:
        if not run.grade.faults:
            return set()
        if self._culprit:
            return {self._culprit}
        culprits, suspects = at_fault(self._resolver, self._name, run)
        if suspects:
            names = listed(sorted(suspects))
            self._notes.append(f"Nothing shows that {names} can be blamed for {release}.")
        return culprits

    def _dependent(self, lock: Lock, package: str) -> _Dependent:
        key = (package, lock.versions[package])
        if key not in self._dependents:
            self._dependents[key] = _Dependent(package, self._published.declaration(lock, package))
        return self._dependents[key]

    def _release_in(self, lock: Lock) -> str:
        version = public(lock.versions[self._name])
        return self._releases.setdefault(version, str(version))

    def _cell(self, dependent: _Dependent, release: str, run: Run) -> Cell:
        """The run's cell, with both packages held, so that the solver cannot avoid the pair."""
        version = dependent.declaration.version
        return run.cell.with_axes({dependent.package: exact(version), self._name: exact(release)})

    def _repin(self, dependent: _Dependent) -> Repin:
        releases = [self._releases[version] for version in sorted(self._releases)]
        let_in = dependent.good.keys() - dependent.doubtful
        good = {*self._good, *dependent.good} - dependent.bad.keys()
        return Repin(releases, good, dependent.bad, let_in, dependent.declaration.is_wheel)

    def _actions(self, dependent: _Dependent) -> list[Action]:
        declaration = dependent.declaration
        return self._repin(dependent).actions(declaration.lines, declaration.in_force)

    def _cover_older_releases(self, dependent: _Dependent) -> None:
        """Kept from one release, a solver takes an older one. Follow it until one works."""
        repin, newest_good = self._repin(dependent), max(map(Version, self._good))
        # Outwards from the good ones, as a cap or a floor also keeps out what lies beyond it.
        bad = sorted(dependent.bad, key=Version)
        order = [one for one in bad if Version(one) > newest_good]
        order += [one for one in reversed(bad) if Version(one) < newest_good]
        covered = set()
        for release in order:
            if any(repin.admits(line, release) for line in dependent.declaration.lines):
                covered.update(self._follow_solver(dependent, release))
        if covered:
            versions = listed(sorted(covered, key=Version))
            self._notes.append(
                f"Covered too, as they fail as well: {dependent.package} {versions}."
            )

    def _follow_solver(self, dependent: _Dependent, release: str) -> list[str]:
        """Run each older release that the solver takes beside a bad one. Returns the failing."""
        failed: list[str] = []
        first = dependent.bad[release]
        while True:
            lock = self._fallback(dependent, release)
            if lock is None:
                return failed
            older = self._dependent(lock, dependent.package)
            label = f"{older.package} {older.declaration.version}"
            run = first.in_cell(self._cell(older, release, first))
            if run.grade.is_good:
                older.good[release] = run
                self._notes.append(f"The solver falls back to {label}, which passes on {release}.")
                return failed
            if not run.grade.faults or not older.declaration.lines or release in older.bad:
                self._notes.append(
                    f"The solver falls back to {label}, which is not covered: {run.grade.why}"
                )
                return failed
            older.bad[release] = run
            failed.append(older.declaration.version)

    def _fallback(self, dependent: _Dependent, release: str) -> Lock | None:
        """A bad release under the patches so far, beside an older release of the package."""
        packages = [f"{dependent.package}<{dependent.declaration.version}"]
        for text in self._matrix.packages:
            if requirement_name(text) != dependent.package:
                packages.append(text)
        cell = self._cell(dependent, release, dependent.bad[release])
        cell = cell.with_axes({dependent.package: "auto"})
        matrix = replace(self._matrix, packages=tuple(packages))
        return PatchedSolver(self._patches()).solve(matrix, cell)

    def _drop_useless_loosening(self) -> None:
        """A pin stays where lifting it would let nothing in, as another pin forbids the release."""
        patched = PatchedSolver(self._patches())
        for dependent in self._dependents.values():
            repin = self._repin(dependent)
            for release in sorted(repin.let_in, key=Version):
                if all(repin.admits(line, release) for line in dependent.declaration.in_force):
                    continue
                cell = self._cell(dependent, release, dependent.good[release])
                if not patched.solve(self._matrix, cell):
                    dependent.doubtful.add(release)
                    self._notes.append(f"{release} is good, but a patch alone does not let it in.")

    def _disproof(self) -> str:
        """How a solve shows the patches to be wrong. Empty if they are right."""
        patched, unpatched = PatchedSolver(self._patches()), PatchedSolver({})
        kept_in, kept_out = set(), set()
        for dependent in self._dependents.values():
            if not self._actions(dependent):
                continue
            label = f"{dependent.package} {dependent.declaration.version} with {self._name}"
            for release, run in dependent.bad.items():
                cell = self._cell(dependent, release, run)
                if patched.solve(self._matrix, cell):
                    return f"the patch would still admit {label} {release}, which fails"
                kept_out.add(release)
            for release in dependent.good.keys() - dependent.doubtful:
                cell = self._cell(dependent, release, dependent.good[release])
                if patched.solve(self._matrix, cell):
                    kept_in.add(release)
                elif unpatched.solve(self._matrix, cell):
                    return f"the patch would keep out {label} {release}, which passes"
        if not kept_in:
            return f"no good release of {self._name} solves under the patch"
        note = f"Solved with the patch: it keeps in {listed(sorted(kept_in, key=Version))}"
        if kept_out:
            note += f", and keeps out {listed(sorted(kept_out, key=Version))}"
        self._notes.append(f"{note}.")
        return ""

    def _patches(self) -> dict[str, str]:
        amendments = []
        for one in self._dependents.values():
            passes = one.good.keys() - one.bad.keys()
            amendments.append(Amendment(one.declaration, passes, one.bad, self._actions(one)))
        return patch_files(self._name, amendments)


class PatchedSolver:
    """Solves as the package's users will: with these patches in force, and no pin lifted."""

    def __init__(self, patches: Mapping[str, str]) -> None:
        self._patches = read_back(patches)
        self._opened: list[tuple[Matrix, str, Source]] = []

    def solve(self, matrix: Matrix, cell: Cell) -> Lock | None:
        try:
            return self._source(matrix, cell.axes["source"]).solve(cell)
        except Refused:
            return None

    def _source(self, matrix: Matrix, name: str) -> Source:
        """Each is opened once, as a channel takes seconds to read."""
        for other, other_name, source in self._opened:
            if (other, other_name) == (matrix, name):
                return source
        source = open_source(
            name, replace(matrix, patches=(*matrix.patches, *self._patches), relax=())
        )
        self._opened.append((matrix, name, source))
        return source
