"""Rates one release of one dependency, on another Python or older packages if it needs them."""

import enum
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.answers.advice.evidence import Run
from compatrix.answers.faults import recurring
from compatrix.answers.grading import Grade, Standard, complaints
from compatrix.answers.neighbours import second_chance
from compatrix.answers.session import Session
from compatrix.answers.trials import Trial
from compatrix.errors import MachineError
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.keys import CheckKey
from compatrix.model.names import requirement_name


class Rating(enum.StrEnum):
    GOOD = "good"
    BAD = "bad"
    #: Nobody can end up with it, so no bound has to keep it out.
    UNINSTALLABLE = "uninstallable"
    #: It installs, and the tests do not show that it works or that it is at fault.
    UNTESTED = "untested"


@dataclass(frozen=True)
class Tested:
    rating: Rating
    #: Why it is not good; or, if it is, what it took.
    remark: str = ""
    #: The run that shows it to be good or bad, where one alone does.
    run: Run | None = None


class Tester:
    """Runs the tests in the base cell with one dependency moved."""

    def __init__(
        self,
        session: Session,
        base: Cell,
        project: str,
        dependencies: Sequence[Requirement],
        pythons: Sequence[str],
    ) -> None:
        own = {project, *(one.name for one in dependencies)}
        packages = tuple(text for text in session.matrix.packages if requirement_name(text) in own)
        projects = tuple(replace(one, extras="") for one in session.matrix.projects)
        #: The project as its users install it, with no test tool.
        self._plain = session.of(replace(session.matrix, packages=packages, projects=projects), [])
        # Solved together, a release can bring along the test tools that fit it.
        packages = (*session.matrix.packages, *session.trials.needs(base))
        self.session = session.of(replace(session.matrix, packages=packages))
        self.base, self._project, self._pythons = base, project, pythons
        self._declared = {one.name: one.specifier for one in dependencies}
        #: The newest release of each dependency that has to be held back for the tests to pass.
        self.caps: Mapping[str, str] = {}
        #: For a recipe, the bounds in the package's own metadata. Lifting a pin hides a breach.
        self.wheel_bounds: Mapping[str, SpecifierSet] = {}
        #: The run that the others are graded against.
        self.reference = self.session.run([base])[0]
        #: The runs of releases that the project admits, with today's neighbours and Python.
        self.candidates: dict[tuple[str, str], Trial] = {}

    def capped(
        self, caps: Mapping[str, str], only: Collection[CheckKey] | None = None
    ) -> Trial | None:
        """The tests with these dependencies held back. None if that does not install."""
        session = self._session_for(self.base, caps)
        if session.refusal(self.base):
            return None
        (trial,) = session.run([self.base], only)
        return None if trial.refusal else trial

    def reference_run(self) -> Run:
        session = self._session_for(self.base, self.caps)
        return Run(session, session.grade([self.base], Standard(self.reference))[0])

    def oldest(self, name: str) -> str | None:
        """The oldest release that the solver can fit in."""
        cell = self.base.with_axes({name: "lowest"})
        session = self._session_for(cell, self.caps)
        if session.refusal(cell):
            return None
        return session.solve(cell).versions.get(name)

    def run_together(self, releases: Mapping[str, str]) -> None:
        """Run these side by side, so that `test` finds them done."""
        cells: dict[Session, list[Cell]] = {}
        for name, version in releases.items():
            cell = self.base.with_axes({name: axes.exact(version)})
            session = self._session_for(cell, self.caps)
            if not session.refusal(cell):
                cells.setdefault(session, []).append(cell)
        for session, group in cells.items():
            session.run(group)

    def test(self, name: str, version: str) -> Tested:
        is_admitted = self._declared[name].contains(version, prereleases=True)
        required = self.wheel_bounds.get(name, SpecifierSet())
        if not is_admitted and not required.contains(version, prereleases=True):
            reason = f"not run: `pip check` would find that it needs {name}{required}"
            return Tested(Rating.BAD, reason)
        is_older = Version(version) < Version(self.reference.packages[name])
        cells = []
        for python in self._pythons_for(is_older):
            cells.append(self.base.with_axes({name: axes.exact(version), "python": python}))
        # On the nearest Python that can install it.
        found = next(filter(None, (self._grade(cell, name) for cell in cells)), None)
        if found is None:
            return self._not_installed(cells)
        python = found.trial.cell.axes["python"]
        where = "" if python == self.base.axes["python"] else f"on Python {python}"
        if is_admitted and not where:
            self.candidates[name, version] = found.trial
        run = Run(self._session_for(found.trial.cell, self.caps), found)
        if found.is_good:
            return Tested(Rating.GOOD, where, run)
        needs = self._other_neighbours(found, name, is_older)
        if needs:
            # No bound is widened to a release that works only with care.
            return Tested(Rating.GOOD if is_admitted else Rating.UNTESTED, needs)
        why = f"{where}: {found.why}" if where else found.why
        if not found.faults:
            return Tested(Rating.UNTESTED, why)
        excuse = self._excuse(found, name)
        if excuse:
            return Tested(Rating.UNTESTED, excuse)
        return Tested(Rating.BAD, why, run)

    def _grade(self, cell: Cell, name: str, also: Sequence[str] = ()) -> Grade | None:
        """None if it does not install."""
        session = self._session_for(cell, self.caps, also)
        # Another Python may be impossible to get here, which must not end the search.
        keep_going = cell.axes["python"] != self.base.axes["python"]
        if _refusal(session, cell):
            return None
        standard = Standard(self.reference, about=frozenset({self._project, name}))
        (found,) = session.grade([cell], standard, keep_going=keep_going)
        return None if found.trial.refusal else found

    def _not_installed(self, cells: Sequence[Cell]) -> Tested:
        """It is uninstallable only if the project's users cannot have it either."""
        for cell in cells:
            session = _lifted(self._plain, self._forbidden(cell))
            tested = self._session_for(cell, self.caps)
            if session.matrix == tested.matrix or _refusal(session, cell):
                continue
            reason = _refusal(tested, cell) or tested.run([cell], keep_going=True)[0].refusal
            if not session.run([cell], keep_going=True)[0].refusal:
                others = "the test tools and the caps" if self.caps else "the test tools"
                return Tested(Rating.UNTESTED, f"it installs, but not beside {others}: {reason}")
        return Tested(Rating.UNINSTALLABLE)

    def _other_neighbours(self, found: Grade, name: str, is_older: bool) -> str:
        """If other neighbours make it good, which they are."""
        cell = found.trial.cell
        unmet = []
        for gap in found.gaps:
            for one in complaints(gap.rows[0]):
                unmet.append(one.requirement)
        if unmet:
            fitted = self._grade(cell, name, unmet)
            if fitted and fitted.is_good:
                return f"only with {', '.join(unmet)}"
        if not is_older:
            return ""
        oldest_python = min(self._pythons, key=Version)
        second = second_chance(self._session_for(cell, self.caps), found, name, [oldest_python])
        if second is None:
            return ""
        return "only as of {as-of}, on Python {python}".format_map(second.trial.cell.axes)

    def _excuse(self, found: Grade, name: str) -> str:
        """If the release brought other changes along, do those fail in the same way without it?"""
        trial, moved = found.trial, {}
        for other in (*self._declared, *map(requirement_name, self.session.matrix.packages)):
            version = trial.packages.get(other)
            if other != name and version and version != self.reference.packages.get(other):
                moved[other] = version
        values = {other: axes.exact(version) for other, version in moved.items()}
        python = trial.cell.axes["python"]
        if python != self.base.axes["python"]:
            values["python"] = python
            moved = {"Python": python, **moved}
        control = None
        if values:
            control = self._grade(self.base.with_axes(values), name)
        if control is None or control.trial.packages.get(name) in (None, trial.packages[name]):
            return ""
        if len(recurring(found.faults, control.faults)) < len(found.faults):
            return ""
        others = ", ".join(f"{other} {version}" for other, version in moved.items())
        instead = control.trial.packages[name]
        return f"it takes {others}, where the same tests fail with {name} {instead}"

    def _pythons_for(self, is_older: bool) -> list[str]:
        """An old release lacks wheels for new Pythons, and a new one drops the old Pythons."""
        own = Version(self.base.axes["python"])
        if is_older:
            return [python for python in self._pythons if Version(python) <= own]
        return [python for python in self._pythons if Version(python) >= own]

    def _forbidden(self, cell: Cell) -> list[str]:
        """The dependencies whose release in this cell the project's own bound keeps out."""
        names = []
        for name, specifier in self._declared.items():
            value = cell.axes.get(name, "auto")
            if value not in axes.SYMBOLS and not specifier.contains(value, prereleases=True):
                names.append(name)
        return names

    def _session_for(
        self, cell: Cell, caps: Mapping[str, str], also: Sequence[str] = ()
    ) -> Session:
        """A cap holds for each dependency that the cell does not set."""
        added = []
        for name in sorted(caps):
            if name not in cell.axes:
                added.append(f"{name}<={caps[name]}")
        added += also
        matrix = self.session.matrix
        origin = replace(matrix.origin, packages=(*matrix.origin.packages, *added))
        capped = replace(matrix, packages=(*matrix.packages, *added), origin=origin)
        return _lifted(self.session.of(capped), self._forbidden(cell))


def _lifted(session: Session, names: Sequence[str]) -> Session:
    if not names:
        return session
    matrix = session.matrix
    origin = replace(matrix.origin, relax=(*matrix.origin.relax, *names))
    return session.of(replace(matrix, relax=tuple(sorted({*matrix.relax, *names})), origin=origin))


def _refusal(session: Session, cell: Cell) -> str:
    try:
        return session.refusal(cell)
    except MachineError:
        # The run will meet the same fault, and record it.
        return ""
