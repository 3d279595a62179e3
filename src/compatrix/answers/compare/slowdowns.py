"""`--slower-than`: lets a search through releases take a slowdown for a failure."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from compatrix.answers.answer import Undecided
from compatrix.answers.compare.intervals import Estimate, Shift
from compatrix.answers.compare.timing import RUN, Effort, measure
from compatrix.answers.trials import Trial, Trials
from compatrix.errors import InputError
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.keys import RowKey
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.routes import upgrade
from compatrix.sources.protocol import Refused

#: The route of the rows that it adds. They are never stored, as a time holds only for its moment.
SPEED = "speed"
_OUTCOMES = {Shift.MORE: Outcome.FAIL, Shift.NOISY: Outcome.NOT_RUN}


class TimedTrials(Trials):
    """Times each case that runs against the same cell with the axis values `fast`."""

    def __init__(self, trials: Trials, fast: Mapping[str, str]) -> None:
        super().__init__(trials.matrix, trials.options, trials.listener, trials.checks)
        self._fast = fast
        self._earlier: dict[RowKey, Estimate] = {}
        if not any(map(_can_be_timed, self.checks)):
            raise InputError("--slower-than times a model, a graph or a model file, in one cell")

    def run_all(self, cells: Sequence[Cell], *, anew: bool = False) -> list[Trial]:
        timed = []
        for trial in super().run_all(cells, anew=anew):
            rows = list(trial.rows)
            for check in self.checks:
                if _can_be_timed(check) and check.key in trial.passed:
                    rows.append(self._speed(check, trial.cell, trial.by_subject[check.key]))
            timed.append(replace(trial, rows=rows))
        return timed

    def _speed(self, check: Check, cell: Cell, reference: Row) -> Row:
        row = replace(reference, route=SPEED)
        fast = cell.with_axes(self._fast)
        try:
            # One release has several spellings.
            if self.lock(fast).versions == self.lock(cell).versions:
                return row
            found = measure(self, check, fast, cell, Effort())[RUN]
        except (Undecided, Refused) as error:
            return replace(row, outcome=Outcome.NOT_RUN, cause=f"it could not be timed: {error}")
        if found.shift is Shift.NOISY:
            # When a search confirms its ends, noise does not contradict a clear answer.
            found = self._earlier.get(row.key, found)
        self._earlier[row.key] = found
        if found.shift not in _OUTCOMES:
            return row
        other = ", ".join(f"{name} {value}" for name, value in self._fast.items())
        cause = f"inference takes {found} the time that it does with {other}"
        if found.shift is Shift.NOISY:
            cause = f"noise hides the answer: {cause}"
        return replace(row, outcome=_OUTCOMES[found.shift], cause=cause)


def _can_be_timed(check: Check) -> bool:
    case = check.case
    return check.is_reference and case.kind in upgrade.KINDS and not case.has_items
