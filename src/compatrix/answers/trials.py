"""A cell's rows, and the runner that a search gets them from."""

import copy
import enum
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from compatrix.answers.answer import Undecided
from compatrix.errors import MachineError
from compatrix.model.axes import ENV_AXIS, FIXED
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.keys import ENV, LINK, CheckKey
from compatrix.model.matrix import Matrix
from compatrix.model.outcome import Outcome
from compatrix.model.result import UNREACHED
from compatrix.model.row import Row
from compatrix.model.words import listed
from compatrix.results.summary import version_order
from compatrix.runner.listener import Listener
from compatrix.runner.options import Linking, RunOptions
from compatrix.runner.run import Runner
from compatrix.sources.lock import Lock
from compatrix.sources.protocol import Release

BEFORE_RUNNING = ("solve", "build", "install")


class Verdict(enum.StrEnum):
    """Worst first."""

    BAD = "bad"
    UNTESTED = "untested"
    GOOD = "good"


def name_of(row: Row) -> str:
    if row.route == ENV:
        return "the environment"
    if row.route == LINK:
        return LINK
    maker = []
    for axis, value in (row.made_with or {}).items():
        if axis not in FIXED:
            maker.append(f"{axis} {value}")
    # A whole environment has too many packages to name.
    if maker and ENV_AXIS not in (row.made_with or {}):
        return f"{row.label} ({row.route}, made with {', '.join(maker)})"
    if row.route in ("script", "command"):
        return row.label
    return f"{row.label} ({row.route})"


def ran_and_failed(row: Row) -> bool:
    """What could not be installed has not failed. An expected failure has."""
    return row.failed and row.stage not in BEFORE_RUNNING


@dataclass(frozen=True)
class Trial:
    """One run of a cell."""

    cell: Cell
    rows: Sequence[Row]
    #: Comparisons with the baseline that have no row, because this cell is the baseline.
    is_baseline_of: Collection[CheckKey] = ()
    #: Whether some tests of a case ran without the others.
    is_narrowed: bool = False

    @cached_property
    def by_subject(self) -> dict[CheckKey, Row]:
        return {row.check: row for row in self.rows if row.case}

    @cached_property
    def failures(self) -> list[Row]:
        return [row for row in self.rows if ran_and_failed(row)]

    @cached_property
    def passed(self) -> set[CheckKey]:
        passed = set()
        for key, row in self.by_subject.items():
            if row.outcome == Outcome.PASS:
                passed.add(key)
        # The baseline agrees with itself, provided that the case runs there at all.
        for key in self.is_baseline_of:
            if any(key.same_case(other) for other in passed):
                passed.add(key)
        return passed

    @cached_property
    def by_check(self) -> dict[CheckKey, Row]:
        """With the environment's row, and a pass where the baseline is compared with itself."""
        rows = {row.check: row for row in self.rows}
        for key in self.passed - rows.keys():
            own = next(other for other in self.passed if other in rows and key.same_case(other))
            rows[key] = replace(rows[own], route=key.route)
        return rows

    @cached_property
    def refusal(self) -> str:
        """Why the cell's own packages could not be installed; empty if they could."""
        for row in self.rows:
            is_refused = row.failed or row.outcome in (Outcome.CONFLICT, Outcome.UNAVAILABLE)
            if is_refused and row.route == ENV and row.stage in BEFORE_RUNNING:
                return why_not(row)
        return ""

    @cached_property
    def packages(self) -> dict[str, str]:
        versions: dict[str, str] = {}
        for row in self.rows:
            versions |= row.packages
        return versions

    def require_all_reached(self) -> None:
        """A reference that stops at a failure is no witness for the tests behind it."""
        unreached = [row for row in self.rows if row.cause == UNREACHED]
        if unreached:
            raise Undecided(
                f"{name_of(unreached[0])} is never reached, as the run stops at "
                f"{self.why()}; drop the runner's -x, --maxfail or -f, or deselect that test"
            )

    @property
    def errors(self) -> list[Row]:
        """The faults of the machine."""
        return [row for row in self.rows if row.outcome == Outcome.ERROR]

    def require_no_fault(self) -> None:
        for row in self.errors:
            raise MachineError(f"{row.cause} (in {row.cell}); run the command again to resume")

    def why(self) -> str:
        """Its first failure, or else why something did not run."""
        if self.failures:
            return f"{name_of(self.failures[0])}: {self.failures[0].cause}"
        environment = []
        for row in self.rows:
            if row.route == ENV and row.stage != "pip-check":
                environment.append(row)
        for row in (*environment, *self.rows):
            if row.outcome != Outcome.PASS:
                return why_not(row)
        return ""


def why_not(row: Row) -> str:
    what = "" if row.route == ENV else f"{name_of(row)}: "
    return f"{what}{row.outcome}: {row.cause}"


def require_steady(failures: Iterable[Row]) -> None:
    """Raise Undecided if one of them is flaky."""
    for row in failures:
        if row.outcome == Outcome.FLAKY:
            raise Undecided(
                f"{name_of(row)} is flaky, so no answer: {row.cause}; "
                "leave it out, as with --case or pytest's -k"
            )


def changes(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, list[str | None]]:
    changed = {}
    for name in sorted({*old, *new}):
        if old.get(name) != new.get(name):
            changed[name] = [old.get(name), new.get(name)]
    return changed


def change_text(name: str, pair: Sequence[str | None]) -> str:
    return f"{name} {pair[0] or '(absent)'} → {pair[1] or '(absent)'}"


def changes_text(moved: Mapping[str, Sequence[str | None]], limit: int = 8) -> str:
    return listed([change_text(name, pair) for name, pair in moved.items()], limit)


def stack_text(trial: Trial, without: Collection[str] = ()) -> str:
    """The cell in words, by the versions that it really had."""
    return spanning_text([trial], without)


def spanning_text(trials: Sequence[Trial], without: Collection[str] = ()) -> str:
    """Several runs of one cell in words. Where the solver moved a package, it gives the span."""
    cell, words = trials[0].cell, []
    for name in cell.pins:
        seen = set()
        for trial in trials:
            if name in trial.packages:
                seen.add(trial.packages[name])
        if name in without or not seen:
            continue
        oldest, newest = min(seen, key=version_order), max(seen, key=version_order)
        words.append(f"{name} {oldest}" if len(seen) == 1 else f"{name} {oldest} to {newest}")
    return ", ".join([*words, f"Python {cell.axes['python']}", cell.axes["platform"]])


class Trials:
    """The runner, and the checks that a question is about.

    A session reaches packages only through `releases`, `lock` and `run_all`, so a subclass that
    replaces those three can stand in for the index and the machine.
    """

    #: False leaves out the `link` route, whatever the options say.
    links = True

    def __init__(
        self, matrix: Matrix, options: RunOptions, listener: Listener, checks: Sequence[Check]
    ) -> None:
        self.matrix, self.options, self.listener, self.checks = matrix, options, listener, checks
        #: Made when first needed, and shared by all that `of` makes for the same matrix.
        self._runners: list[Runner] = []

    @property
    def runner(self) -> Runner:
        if not self._runners:
            self._runners.append(Runner(self.matrix, self.options, self.listener))
        return self._runners[0]

    def of(self, matrix: Matrix, checks: Sequence[Check] | None = None) -> "Trials":
        other = copy.copy(self)
        if matrix is not self.matrix:
            other.matrix, other._runners = matrix, []
        if checks is not None:
            other.checks = checks
        return other

    def releases(self, cell: Cell, name: str) -> Sequence[Release]:
        """Every release on the index that the cell takes it from, oldest first."""
        return self.runner.resolver.source_of(cell).releases(name)

    def title(self, package: str) -> str:
        """The package that a search varies, for a sentence."""
        return package

    def needs(self, cell: Cell) -> list[str]:
        needs: set[str] = set()
        for check in self.checks:
            needs.update(check.needs(cell.pins))
        return sorted(needs)

    def lock(self, cell: Cell) -> Lock:
        """The cell, with what all of the checks need. Raises Refused if that does not solve."""
        return self.runner.resolver.lock(cell, self.needs(cell))

    def run_all(self, cells: Sequence[Cell], *, anew: bool = False) -> list[Trial]:
        """`anew` ignores stored rows, and gives each check a new process in its own cell."""
        runner = self.runner
        if anew:
            isolated = replace(self.options, fresh=True, reuse=False, refresh=False)
            runner = Runner(self.matrix, isolated, self.listener, runner.resolver)
        if not self.links:
            unlinked = replace(runner.options, linking=Linking.NONE)
            runner = Runner(self.matrix, unlinked, self.listener, runner.resolver)
        rows: dict[str, list[Row]] = {cell.id: [] for cell in cells}
        for row in runner.run(cells, self.checks):
            rows[row.cell].append(row)
        return [Trial(cell, rows[cell.id], self._baseline_checks(cell)) for cell in cells]

    def _baseline_checks(self, cell: Cell) -> list[CheckKey]:
        return [check.key for check in self.checks if not check.applies_to(cell)]


def require_same(before: str, after: str, first: Trial, second: Trial) -> None:
    if before != after:
        raise Undecided(
            f"the case is flaky, so no answer: {first.cell.id} was {before}, and then {after} in "
            f"a new process ({second.why() or first.why()}); see it with `run --repeat 5`"
        )
