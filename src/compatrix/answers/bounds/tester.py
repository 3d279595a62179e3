"""The project's tests on one release of one dependency, given every fair chance to pass."""

import datetime
import enum
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from compatrix.answers.releases import every_release, with_values
from compatrix.answers.trials import BEFORE_RUNNING, Trial, Trials, name_of
from compatrix.errors import MachineError
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.keys import ENV, CheckKey, item_of
from compatrix.model.names import requirement_name
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.sources.protocol import Refused

#: How long after a release its neighbours are taken. The project may need some that came later.
_DAYS_LATER = (180, 730, 1460)


class Grade(enum.StrEnum):
    GOOD = "good"
    BAD = "bad"
    #: Nobody can end up with it, so no bound has to keep it out.
    UNINSTALLABLE = "uninstallable"
    #: It installs, and the tests say nothing about it.
    UNTESTED = "untested"


@dataclass(frozen=True)
class Tested:
    grade: Grade
    #: Why it is not good; or, if it is, what it took.
    remark: str = ""


class Tester:
    """Runs the tests in the base cell with one dependency moved, and remembers every run."""

    def __init__(
        self,
        trials: Trials,
        base: Cell,
        dependencies: Sequence[Requirement],
        pythons: Sequence[str],
    ) -> None:
        self.trials, self.base = trials, base
        self._declared = {one.name: one.specifier for one in dependencies}
        self._pythons = pythons
        #: Upper bounds that were found, which hold while other dependencies are searched.
        self.caps: dict[str, str] = {}
        #: For a recipe, the bounds in the package's own metadata. Lifting a pin hides a breach.
        self.wheel_bounds: Mapping[str, SpecifierSet] = {}
        self._ran: dict[tuple[Cell, tuple[str, ...]], Trial] = {}
        #: The run that the others are compared with. What passes in it has to pass in them.
        self.reference = self.run({})

    @property
    def every_trial(self) -> list[Trial]:
        return list(self._ran.values())

    def run(self, values: Mapping[str, str]) -> Trial:
        trials, cell = self._trials_for(values), with_values(self.base, dict(values))
        key = (cell, trials.matrix.packages)
        if key not in self._ran:
            self._ran[key] = trials.run(cell)
            # Another Python may be impossible to get here, which must not end the search.
            if cell.axes["python"] == self.base.axes["python"] and "as-of" not in values:
                self._ran[key].require_no_fault()
        return self._ran[key]

    def installed(self, name: str, version: str, *, any_python: bool = True) -> Trial | str:
        """Its run on the nearest Python that can install it, or else why none can."""
        pythons = self._pythons_for(name, version) if any_python else [self.base.axes["python"]]
        reasons = []
        for python in pythons:
            values = {name: axes.exact(version), "python": python}
            reason = self._refusal(values)
            if not reason:
                trial = self.run(values)
                broken = [r for r in trial.rows if r.failed and r.stage in BEFORE_RUNNING]
                if not broken:
                    return trial
                reason = broken[0].cause or "it does not install"
            reasons.append(reason)
        return reasons[0]

    def test(self, name: str, version: str) -> Tested:
        is_admitted = self._declared[name].contains(version, prereleases=True)
        required = self.wheel_bounds.get(name, SpecifierSet())
        if not is_admitted and not required.contains(version, prereleases=True):
            return Tested(
                Grade.BAD, f"not run: `pip check` would find that it needs {name}{required}"
            )
        trial = self.installed(name, version)
        if isinstance(trial, str):
            return Tested(Grade.UNINSTALLABLE)
        python = trial.cell.axes["python"]
        where = "" if python == self.base.axes["python"] else f"on Python {python}"
        failures = self.failures(trial)
        if not failures:
            if self._is_complete(trial):
                return Tested(Grade.GOOD, where)
            return Tested(Grade.UNTESTED, trial.why(self.reference.passed))
        # It takes more runs to call a bound false than to agree with one.
        if is_admitted:
            is_older = Version(version) < Version(self.reference.packages[name])
            in_its_time = self._in_its_time(name, version) if is_older else None
            if in_its_time:
                return in_its_time
            excuse = self._excuse(name, trial)
            if excuse:
                return Tested(Grade.UNTESTED, excuse)
        more = f" (and {len(failures) - 1} more)" if len(failures) > 1 else ""
        cause = f"{name_of(failures[0])}{more}: {failures[0].cause}"
        return Tested(Grade.BAD, f"{where}: {cause}" if where else cause)

    def failures(self, trial: Trial) -> list[Row]:
        """Of what passes in the reference. A flaky test is evidence of nothing."""
        rows = trial.breaks(sorted(self.reference.passed))
        if not _broken_pins(self.reference):
            rows += _broken_pins(trial)
        return [row for row in rows if row.outcome != Outcome.FLAKY]

    def _pythons_for(self, name: str, version: str) -> list[str]:
        """An old release lacks wheels for new Pythons, and a new one drops the old Pythons."""
        own = Version(self.base.axes["python"])
        if Version(version) < Version(self.reference.packages[name]):
            return [python for python in self._pythons if Version(python) <= own]
        return [python for python in self._pythons if Version(python) >= own]

    def _is_complete(self, trial: Trial) -> bool:
        """pytest's tests may skip themselves on a release that they are not for, but not all."""
        wanted: set[CheckKey] = self.reference.passed
        has_fault = any(row.outcome == Outcome.ERROR for row in trial.rows)
        is_partial = any(not item_of(key.case) for key in wanted - trial.passed)
        return bool(wanted & trial.passed) and not is_partial and not has_fault

    def _in_its_time(self, name: str, version: str) -> Tested | None:
        """An old release is not at fault if it only clashes with today's Python or packages."""
        for values in self._older_settings(name, version):
            if self._refusal(values):
                continue
            trial = self.run(values)
            if self.failures(trial) or not self._is_complete(trial):
                return None
            remark = f"only as of {values['as-of']}, on Python {values['python']}"
            return Tested(Grade.GOOD, remark)
        return None

    def _older_settings(self, name: str, version: str) -> Iterator[dict[str, str]]:
        releases = every_release(self.trials.runner, self.base, name)
        dates = [r.published for r in releases if r.published and r.version == Version(version)]
        if not dates:
            return
        for days in _DAYS_LATER:
            day = min(dates).date() + datetime.timedelta(days)
            if day < datetime.date.today():
                python = min([self.base.axes["python"], *self._pythons], key=Version)
                for one in dict.fromkeys([python, self.base.axes["python"]]):
                    yield {name: axes.exact(version), "python": one, "as-of": str(day)}

    def _excuse(self, name: str, trial: Trial) -> str:
        """If the release brought other changes along, do those fail the tests without it?"""
        watched = [*self._declared, *map(requirement_name, self.trials.matrix.packages)]
        moved = {}
        for other in watched:
            version = trial.packages.get(other)
            if other != name and version and version != self.reference.packages.get(other):
                moved[other] = version
        values = {other: axes.exact(version) for other, version in moved.items()}
        python = trial.cell.axes["python"]
        if python != self.base.axes["python"]:
            values["python"] = python
            moved = {"Python": python, **moved}
        if not values or self._refusal(values):
            return ""
        control = self.run(values)
        if Version(control.packages.get(name, "0")) == Version(trial.packages[name]):
            return ""
        explained = {row.check for row in self.failures(control)}
        if any(row.check not in explained for row in self.failures(trial)):
            return ""
        others = ", ".join(f"{other} {version}" for other, version in moved.items())
        return f"it takes {others}, where the same tests fail with {name} {control.packages[name]}"

    def _refusal(self, values: Mapping[str, str]) -> str:
        """Why the cell does not solve. Asking first keeps hopeless cells out of the results."""
        try:
            self._trials_for(values).lock(with_values(self.base, dict(values)))
        except Refused as refused:
            return refused.cause
        except MachineError:
            # The run will meet the same fault, and record it.
            return ""
        return ""

    def _trials_for(self, values: Mapping[str, str]) -> Trials:
        """Pins are lifted only for a release that the project's own bound keeps out."""
        matrix = self.trials.matrix
        caps = [f"{name}<={version}" for name, version in self.caps.items() if name not in values]
        lifted = []
        for name, specifier in self._declared.items():
            value = values.get(name, "auto")
            if value not in axes.SYMBOLS and not specifier.contains(value, prereleases=True):
                lifted.append(name)
        origin = matrix.origin
        origin = replace(origin, packages=(*origin.packages, *caps), relax=(*origin.relax, *lifted))
        changed = replace(
            matrix,
            packages=(*matrix.packages, *caps),
            relax=tuple(sorted({*matrix.relax, *lifted})),
            origin=origin,
        )
        return self.trials if changed == matrix else self.trials.of(changed)


def _broken_pins(trial: Trial) -> list[Row]:
    return [row for row in trial.failures if row.route == ENV and row.stage == "pip-check"]
