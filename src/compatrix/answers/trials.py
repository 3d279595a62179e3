"""One cell's rows, read as good, bad or untested."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from compatrix.answers.answer import Undecided
from compatrix.errors import MachineError
from compatrix.model.cell import Cell
from compatrix.model.check import Check, with_references
from compatrix.model.keys import ENV, CheckKey
from compatrix.model.matrix import Matrix
from compatrix.model.row import Row
from compatrix.runner.options import RunOptions
from compatrix.runner.run import Listener, Runner

Verdict = Literal["good", "bad", "untested"]

BEFORE_RUNNING = ("solve", "build", "install")


def name_of(row: Row) -> str:
    if row.route == ENV:
        return "the environment"
    return row.label if row.route in ("script", "command") else f"{row.label} ({row.route})"


@dataclass(frozen=True)
class Trial:
    cell: Cell
    rows: Sequence[Row]

    @cached_property
    def by_subject(self) -> dict[CheckKey, Row]:
        return {row.check: row for row in self.rows if row.case}

    @cached_property
    def failures(self) -> list[Row]:
        """What could not be installed has not failed. An expected failure has."""
        return [row for row in self.rows if row.failed and row.stage not in BEFORE_RUNNING]

    @property
    def passed(self) -> set[CheckKey]:
        return {subject for subject, row in self.by_subject.items() if row.outcome == "pass"}

    @property
    def packages(self) -> dict[str, str]:
        return {name: version for row in self.rows for name, version in row.packages.items()}

    def breaks(self, subjects: Iterable[CheckKey]) -> list[Row]:
        """The failures of these checks, or of what they stand on."""
        found: dict[CheckKey, Row] = {}
        for subject in subjects:
            own, case = self.by_subject.get(subject), subject.case
            if own and own.outcome != "blocked":
                beneath = [own] if own.failed and own.stage not in BEFORE_RUNNING else []
            else:
                beneath = [row for row in self.failures if _carries(row, case, own)]
            found |= {row.check: row for row in beneath}
        return list(found.values())

    def verdict(self, subjects: Collection[CheckKey]) -> Verdict:
        """On these checks alone. A fault of the machine or a flaky check ends the search."""
        self.require_no_fault()
        if failures := self.breaks(subjects):
            require_steady(failures)
            return "bad"
        return "good" if subjects and self.passed.issuperset(subjects) else "untested"

    def require_no_fault(self) -> None:
        for row in self.rows:
            if row.outcome == "error":
                raise MachineError(f"{row.cause} (in {row.cell}); run the command again to resume")

    def why(self, subjects: Iterable[CheckKey] = ()) -> str:
        """Its first failure, or else why something did not run."""
        own = [self.by_subject[one] for one in subjects if one in self.by_subject]
        for row in self.breaks(subjects) or ([] if own else self.failures):
            return f"{name_of(row)}: {row.cause}"
        environment = [row for row in self.rows if row.route == ENV and row.stage != "pip-check"]
        for row in (*environment, *own, *self.rows):
            if row.outcome != "pass":
                what = "" if row.route == ENV else f"{name_of(row)}: "
                return f"{what}{row.outcome}: {row.cause}"
        return "the checks in question do not exist here" if subjects and not own else ""


def _carries(failure: Row, case: str, blocked: Row | None) -> bool:
    if failure.route == ENV:
        return failure.stage == "import"
    if blocked is None:
        # A test has no row when its file, or pytest itself, failed to load.
        return case.startswith(f"{failure.case}::")
    same = (failure.case or "").partition("::")[0] == case.partition("::")[0]
    return same and failure.options == blocked.options


def require_steady(failures: Iterable[Row]) -> None:
    for row in failures:
        if row.outcome == "flaky":
            raise Undecided(f"{name_of(row)} is flaky in {row.cell}, so no answer: {row.cause}")


def differing(good: Trial, bad: Trial, names: tuple[str, str]) -> set[CheckKey]:
    """The checks that pass at one end and fail at the other, which are all that a search reads."""
    for trial in (good, bad):
        trial.require_no_fault()
        require_steady(trial.failures)
    if subjects := {subject for subject in good.passed if bad.breaks([subject])}:
        return subjects
    if any(good.breaks([subject]) for subject in bad.passed):
        raise Undecided(
            f"the ends are the other way round: {names[1]} passes and {names[0]} fails "
            f"({good.why()}); swap --good and --bad"
        )
    broken = [[row for row in t.failures if row.stage != "pip-check"] for t in (good, bad)]
    if all(broken):
        raise Undecided(f"the ends do not differ: both {names[0]} and {names[1]} fail: {bad.why()}")
    for name, trial, other, failed in zip(names, (good, bad), (bad, good), broken, strict=True):
        if not failed and (not trial.passed or other.passed - trial.passed or any(broken)):
            reason = trial.why() or "it lacks the check that fails at the other end"
            if trial.why() or not any(broken) or trial is good:
                raise Undecided(f"{name} cannot be tested, so it cannot be an end: {reason}")
    if any(broken):
        failure = (broken[0] or broken[1])[0]
        raise Undecided(f"{name_of(failure)} fails in {failure.cell}, and passes at neither end")
    raise Undecided(f"the ends do not differ: both {names[0]} and {names[1]} pass")


def changes(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, list[str | None]]:
    names = sorted({*old, *new})
    return {
        name: [old.get(name), new.get(name)] for name in names if old.get(name) != new.get(name)
    }


def change_text(name: str, pair: Sequence[str | None]) -> str:
    return f"{name} {pair[0] or '(absent)'} → {pair[1] or '(absent)'}"


def stack_text(trial: Trial, without: Collection[str] = ()) -> str:
    """The cell in words, by the versions that it really had."""
    axes, versions = trial.cell.axes, trial.packages
    named = [f"{n} {versions[n]}" for n in trial.cell.pins if n in versions and n not in without]
    return ", ".join([*named, f"Python {axes['python']}", axes["platform"]])


class Trials:
    """The runner, and the checks that a question is about."""

    def __init__(
        self, matrix: Matrix, options: RunOptions, listener: Listener, checks: Sequence[Check]
    ) -> None:
        self.matrix, self.options, self.listener, self.checks = matrix, options, listener, checks
        self.runner = Runner(matrix, options, listener)
        plain = replace(options, fresh=True, reuse=False, refresh=False)
        self._plain = Runner(matrix, plain, listener)

    def of(self, matrix: Matrix, checks: Sequence[Check] | None = None) -> "Trials":
        return Trials(matrix, self.options, self.listener, checks or self.checks)

    def narrow(self, subjects: Collection[CheckKey]) -> None:
        """From here on, run only these checks and their references."""
        self.checks = with_references({subject.whole for subject in subjects}, self.checks)

    def needs(self, cell: Cell) -> list[str]:
        return sorted({need for check in self.checks for need in check.needs(cell.pins)})

    def run(self, cell: Cell) -> Trial:
        return self.run_all([cell])[0]

    def run_all(self, cells: Sequence[Cell], *, anew: bool = False) -> list[Trial]:
        """`anew` ignores stored rows, and gives each check a new process in its own cell."""
        rows: dict[str, list[Row]] = {cell.id: [] for cell in cells}
        for row in (self._plain if anew else self.runner).run(cells, self.checks):
            rows[row.cell].append(row)
        return [Trial(cell, rows[cell.id]) for cell in cells]

    def confirm(self, trials: Sequence[Trial], subjects: Collection[CheckKey]) -> list[Trial]:
        """Run these again in new processes, and insist on the same verdicts."""
        again = self.run_all([trial.cell for trial in trials], anew=True)
        for first, second in zip(trials, again, strict=True):
            require_same(first.verdict(subjects), second.verdict(subjects), first, second)
        return again


def require_same(before: str, after: str, first: Trial, second: Trial) -> None:
    if before != after:
        raise Undecided(
            f"the case is flaky, so no answer: {first.cell.id} was {before}, and then {after} in "
            f"a new process ({second.why() or first.why()}); see it with `run --repeat 5`"
        )
