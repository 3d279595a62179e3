"""One search: it runs candidate cells side by side, grades them, and never runs one twice."""

import time
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from compatrix.answers.answer import Undecided
from compatrix.answers.faults import recurring
from compatrix.answers.grading import Grade, Standard, grade
from compatrix.answers.trials import Trial, Trials, require_same
from compatrix.model.axes import ENV_AXIS
from compatrix.model.cell import Cell
from compatrix.model.check import Check, with_references
from compatrix.model.keys import LINK_KEY, CheckKey, item_of
from compatrix.model.matrix import Matrix
from compatrix.model.words import counted, listed
from compatrix.sources.lock import Lock
from compatrix.sources.protocol import Refused, Release
from compatrix.system.known_secrets import MASK

#: With more of a case's tests than this to run, all of it runs.
_MAX_NARROWED = 1000
_MAX_LINE = 160
_MAX_TITLE_WORDS = 3
_Found = TypeVar("_Found")


class OutOfTime(Undecided):
    """The budget is spent. What has run can still be asked for."""


class _Misled(Exception):
    """A test ended otherwise without the tests beside it, and the search has gone by that."""


@dataclass
class _Ledger:
    """What a session shares with those that it makes for other matrices."""

    deadline: float | None
    sessions: list["Session"] = field(default_factory=list)
    environments: set[object] = field(default_factory=set)
    whole_runs: int = 0
    #: Whether a test may run without the others of its case.
    narrows: bool = True
    #: The first cell that was tried, and the axes in which others have differed from it.
    first: Mapping[str, str] = field(default_factory=dict)
    varied: set[str] = field(default_factory=set)
    #: What a search calls a cell that has too many packages to list.
    titles: dict[Cell, str] = field(default_factory=dict)


class Session:
    """Each check's rows are stored as it ends, so an interrupted search loses nothing."""

    def __init__(self, trials: Trials, budget: float | None = None) -> None:
        """No run begins once `budget` seconds have passed."""
        self.trials = trials
        self._ledger = _Ledger(None if budget is None else time.monotonic() + budget, [self])
        #: Each cell's runs, by the checks that they were narrowed to. None is a whole run.
        self._ran: dict[Cell, dict[frozenset[CheckKey] | None, Trial]] = defaultdict(dict)
        self._grades: dict[tuple[int, int, object], Grade] = {}

    @property
    def matrix(self) -> Matrix:
        return self.trials.matrix

    @property
    def environments(self) -> int:
        """How many different ones were installed and had checks run in them."""
        return len(self._ledger.environments)

    @property
    def whole_runs(self) -> int:
        """How often every check ran, and not just some."""
        return self._ledger.whole_runs

    def of(self, matrix: Matrix, checks: Sequence[Check] | None = None) -> "Session":
        """The session for another matrix or other checks, with the same counts and budget."""
        if checks is None:
            checks = self.trials.checks
        for other in self._ledger.sessions:
            if other.matrix == matrix and list(other.trials.checks) == list(checks):
                return other
        other = Session(self.trials.of(matrix, checks))
        other._ledger = self._ledger
        self._ledger.sessions.append(other)
        return other

    def ran(self) -> list[Trial]:
        """Every run so far, in this session and in those that share its counts."""
        trials: list[Trial] = []
        for session in self._ledger.sessions:
            for runs in session._ran.values():
                trials += runs.values()
        return trials

    def say(self, text: str) -> None:
        """Tell the user what is being tried, or what is known."""
        if len(text) > _MAX_LINE:
            text = text[: _MAX_LINE - 1] + "…"
        self.trials.listener.step(text)

    def set_title(self, cell: Cell, title: str) -> None:
        """Give the cell a title for progress lines, unless it has one already."""
        self._ledger.titles.setdefault(cell, title)

    def releases(self, cell: Cell, name: str) -> Sequence[Release]:
        return self.trials.releases(cell, name)

    def solve(self, cell: Cell) -> Lock:
        """The cell, with what the checks need. Raises Refused if that does not solve."""
        return self.trials.lock(cell)

    def refusal(self, cell: Cell) -> str:
        """Why the cell does not solve; empty if it does. Unlike a run, this stores no row."""
        try:
            self.solve(cell)
        except Refused as refused:
            return refused.cause
        return ""

    def run(
        self,
        cells: Sequence[Cell],
        only: Collection[CheckKey] | None = None,
        *,
        keep_going: bool = False,
    ) -> list[Trial]:
        """Run at least the checks and tests in `only`, or all for None.

        A fault of the machine raises MachineError, unless `keep_going` leaves it in the rows.
        """
        wanted = self._to_run(only)
        missing = []
        for cell in dict.fromkeys(cells):
            if not self._earlier(cell, wanted):
                missing.append(cell)
        self._run(missing, wanted, anew=False)
        trials = []
        for cell in cells:
            trial = self._earlier(cell, wanted)
            assert trial is not None
            if not keep_going:
                trial.require_no_fault()
            trials.append(trial)
        return trials

    def grade(
        self, cells: Sequence[Cell], standard: Standard, *, keep_going: bool = False
    ) -> list[Grade]:
        """Run what the standard is about in each cell, and hold the cell to it."""
        grades = []
        for trial in self.run(cells, standard.only, keep_going=keep_going):
            # A grade holds on to both trials, so neither id can be given to another.
            rest = (standard.only, standard.faultless, standard.about, standard.stays_green)
            key = (id(trial), id(standard.reference), rest)
            if key not in self._grades:
                self._grades[key] = grade(trial, standard)
                self._report(self._grades[key])
            grades.append(self._grades[key])
        return grades

    def search(self, strategy: Callable[[], _Found]) -> _Found:
        """Call the strategy, and return what it finds.

        If `confirm` or `vouch` shows that tests end otherwise alone, call it again on whole cases.
        """
        try:
            return strategy()
        except _Misled:
            self._stop_narrowing()
            return strategy()

    def confirm(self, grades: Sequence[Grade]) -> list[Grade]:
        """Run their cases again, whole and in new processes. Raises if a verdict changes."""
        confirmed = self._again(grades, alone=False)
        for first, second in zip(grades, confirmed, strict=True):
            self._require_not_misled(first, second)
            require_same(first.verdict, second.verdict, first.trial, second.trial)
        return confirmed

    def confirm_alone(self, grades: Sequence[Grade]) -> None:
        """Run just the tests in question again, for grades of whole runs. Raises if one is flaky.

        If they end otherwise alone, cases run whole from here on.
        """
        again = self._again(grades, alone=True)
        if any(one.trial.is_narrowed for one in again) and not all(map(_agree, grades, again)):
            self._stop_narrowing()
            again = self._again(grades, alone=False)
        for first, second in zip(grades, again, strict=True):
            require_same(first.verdict, second.verdict, first.trial, second.trial)
            spoilt = second.spoilt
            for fault in first.errors:
                if spoilt.isdisjoint(fault.checks):
                    once = f"this failed only once: {fault.text}"
                    raise Undecided(f"the case is flaky, so no answer: {once}")

    def vouch(self, grades: Sequence[Grade], *, up_to_failure: bool = False) -> None:
        """Check that each narrowed run which an answer rests on agrees with its whole case.

        That a candidate is not good needs less: `up_to_failure` runs the case as far as the first
        test that is not good.
        """
        for first in grades:
            if not first.trial.is_narrowed:
                continue
            only = first.standard.only or frozenset()
            earlier = _up_to_first_error(first) if up_to_failure else []
            if earlier:
                (trial,) = self.run([first.trial.cell], {*earlier, *only})
                if not grade(trial, first.standard.narrowed(earlier[-1:])).is_good:
                    continue
            (trial,) = self.run([first.trial.cell], _whole_cases(only))
            self._require_not_misled(first, grade(trial, first.standard))

    def _require_not_misled(self, first: Grade, wider: Grade) -> None:
        if not first.trial.is_narrowed or _agree(first, wider):
            return
        # Chance would explain it as well as the other tests do.
        (again,) = self._again([first], alone=True)
        require_same(first.verdict, again.verdict, first.trial, again.trial)
        raise _Misled

    def _stop_narrowing(self) -> None:
        self.say("Alone, those tests end otherwise, so the others run with them")
        self._ledger.narrows = False

    def _to_run(
        self, only: Collection[CheckKey] | None, *, alone: bool = True
    ) -> frozenset[CheckKey] | None:
        if only is None:
            return None
        if alone and self._ledger.narrows:
            return frozenset(only)
        return _whole_cases(only)

    def _again(self, grades: Sequence[Grade], *, alone: bool) -> list[Grade]:
        """Their grades in new processes, ignoring stored rows."""
        wanted = [self._to_run(first.standard.only, alone=alone) for first in grades]
        cells: dict[frozenset[CheckKey] | None, list[Cell]] = defaultdict(list)
        for first, only in zip(grades, wanted, strict=True):
            cells[only].append(first.trial.cell)
        trials = {}
        for only, group in cells.items():
            for trial in self._run(list(dict.fromkeys(group)), only, anew=True):
                trial.require_no_fault()
                trials[trial.cell, only] = trial
        again = []
        for first, only in zip(grades, wanted, strict=True):
            again.append(grade(trials[first.trial.cell, only], first.standard))
        return again

    def _earlier(self, cell: Cell, only: frozenset[CheckKey] | None) -> Trial | None:
        runs = self._ran[cell]
        if None in runs or only is None:
            return runs.get(None)
        # The latest first, as a run that vouches for another comes after it.
        for covered, trial in reversed(runs.items()):
            if covered is not None and _whole_cases(only - covered) <= covered:
                return trial
        return None

    def _run(
        self, cells: Sequence[Cell], only: frozenset[CheckKey] | None, *, anew: bool
    ) -> list[Trial]:
        if not cells:
            return []
        checks = list(self.trials.checks)
        if only is not None:
            checks = _narrowed(checks, only)
        is_whole = checks == list(self.trials.checks)
        is_narrowed = any(check not in self.trials.checks for check in checks if check.only_items)
        what = "" if only is None or is_whole else f", on {counted(len(only), 'check')}"
        # Under a budget, no more begin together than can run together.
        width = self.trials.options.threads if self._ledger.deadline else len(cells)
        trials = []
        for start in range(0, len(cells), width):
            if self._ledger.deadline and time.monotonic() >= self._ledger.deadline:
                raise OutOfTime("the time ran out")
            batch = cells[start : start + width]
            self._note_axes(batch)
            titles = listed([self._title(cell) for cell in batch], 4)
            self.say(f"{'Confirming' if anew else 'Trying'} {titles}{what}")
            asked = self.trials.of(self.matrix, checks)
            asked.links = only is None or is_whole or LINK_KEY in only
            for ran in asked.run_all(batch, anew=anew):
                trial = replace(ran, is_narrowed=is_narrowed)
                self._ran[trial.cell].setdefault(None if is_whole else only, trial)
                self._count(trial, is_whole)
                trials.append(trial)
        return trials

    def _count(self, trial: Trial, is_whole: bool) -> None:
        if trial.refusal or not trial.packages:
            return
        # A run of fewer checks installs fewer packages, so the cell says which environment it is.
        self._ledger.environments.add((trial.cell, self.matrix.packages))
        self._ledger.whole_runs += is_whole

    def _note_axes(self, cells: Sequence[Cell]) -> None:
        ledger = self._ledger
        ledger.first = ledger.first or cells[0].axes
        for cell in cells:
            ledger.varied.update(axis for axis, _ in cell.axes.items() - ledger.first.items())

    def _title(self, cell: Cell) -> str:
        """The cell in words: what the search varies, or if that is much, what moved in this one."""
        if cell in self._ledger.titles:
            return self._ledger.titles[cell]
        first, varied = self._ledger.first, self._ledger.varied or cell.pins.keys()
        words = []
        for axis, value in cell.axes.items():
            is_telling = axis in varied and axis in cell.pins and len(varied) <= _MAX_TITLE_WORDS
            if value != "auto" and axis != ENV_AXIS and (is_telling or value != first.get(axis)):
                words.append(f"{axis} {value}")
        asked = self._ledger.sessions[0].matrix.packages
        # As a search adds them, to hold a package back.
        for text in self.matrix.packages:
            if "<" in text and text not in asked:
                words.append(text)
        if len(words) > _MAX_TITLE_WORDS:
            words[2:] = [f"{len(words) - 2} more"]
        if words:
            return " + ".join(words)
        if cell.pins:
            return "the first environment"
        return "the solver's choice"

    def _report(self, found: Grade) -> None:
        why = f": {found.why}" if found.why else ""
        self.say(f"  {self._title(found.trial.cell)} is {found.verdict}{why}")


def _agree(one: Grade, other: Grade) -> bool:
    """Whether they have one verdict, and each has the other's errors."""
    for errors, others in ((one.errors, other.errors), (other.errors, one.errors)):
        if len(recurring(errors, others)) < len(errors):
            return False
    return one.verdict == other.verdict


def _whole_cases(only: Collection[CheckKey]) -> frozenset[CheckKey]:
    return frozenset(key.whole for key in only)


def _up_to_first_error(found: Grade) -> list[CheckKey]:
    """The tests of a case in the reference's order, ending with the first that is not good here."""
    spoilt = found.spoilt
    tests: dict[CheckKey, list[CheckKey]] = defaultdict(list)
    for key in found.standard.reference.by_subject:
        # Not a file that skipped itself, which no run can select.
        if "::" in item_of(key.case) or key in spoilt:
            tests[key.whole].append(key)
        if key in spoilt:
            return tests[key.whole]
    return []


def _narrowed(checks: Sequence[Check], only: Collection[CheckKey]) -> list[Check]:
    """The checks that `only` names and their references, each with just the items it names."""
    items: dict[CheckKey, set[str]] = defaultdict(set)
    for key in only:
        items[key.whole._replace(route="")].add(item_of(key.case))
    narrowed = []
    for check in with_references({key.whole for key in only}, checks):
        names = items[check.key._replace(route="")]
        # pytest names a file that fails to load, and can select only tests.
        are_items = all(names)
        if check.case.argv:
            are_items = all("::" in name for name in names)
        # A name in which a secret was masked selects nothing.
        are_items = are_items and not any("${" in name or MASK in name for name in names)
        if are_items and len(names) <= _MAX_NARROWED:
            check = replace(check, only_items=tuple(sorted(names)))
        narrowed.append(check)
    return narrowed
