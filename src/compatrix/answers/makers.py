"""A search through the releases of a package that only the maker has, under `made-with`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from compatrix.answers.trials import Trial, Trials
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.matrix import Matrix
from compatrix.model.names import requirement_name
from compatrix.model.row import Row
from compatrix.sources.lock import Lock

_Value = TypeVar("_Value")


def is_makers_alone(trials: Trials, name: str) -> bool:
    """Whether `made-with` names a package that no check needs in the cell."""
    needed = set()
    for check in trials.checks:
        for need in check.needs({}):
            needed.add(requirement_name(need))
    return name in trials.matrix.made_with and name not in needed


class MakerTrials(Trials):
    """Takes one axis of each cell that it is given, and gives it to the makers instead.

    A search then goes as it does through any other package. To make that work, the checks and the
    rows name makers that lack this axis.
    """

    def __init__(self, trials: Trials, name: str) -> None:
        self._name = name
        checks = {}
        for check in trials.checks:
            if check.maker:
                general = replace(check, maker=self._without(check.maker))
                checks[general.key] = general
        super().__init__(trials.matrix, trials.options, trials.listener, list(checks.values()))

    def title(self, package: str) -> str:
        return f"the maker's {package}"

    def lock(self, cell: Cell) -> Lock:
        return super().lock(self._without(cell))

    def run_all(self, cells: Sequence[Cell], *, anew: bool = False) -> list[Trial]:
        trials = []
        for cell in cells:
            version = cell.axes[self._name]
            checks = [self._made_with(check, version) for check in self.checks]
            inner = Trials(self._matrix_with(checks, version), self.options, self.listener, checks)
            (trial,) = inner.run_all([self._without(cell)], anew=anew)
            trials.append(Trial(cell, [self._generalised(row) for row in trial.rows]))
        return trials

    def _others(self, axes: Mapping[str, _Value]) -> dict[str, _Value]:
        return {name: value for name, value in axes.items() if name != self._name}

    def _without(self, cell: Cell) -> Cell:
        return Cell.of(self._others(cell.axes))

    def _made_with(self, check: Check, version: str) -> Check:
        assert check.maker is not None
        return replace(check, maker=check.maker.with_axes({self._name: version}))

    def _matrix_with(self, checks: Sequence[Check], version: str) -> Matrix:
        """Its origin is what each row's command repeats."""
        makers = dict.fromkeys(check.maker for check in checks if check.maker)
        origin = self.matrix.origin
        made_with = {**origin.made_with, self._name: (version,)}
        origin = replace(origin, axes=self._others(origin.axes), made_with=made_with)
        axes = self._others(self.matrix.axes)
        return replace(self.matrix, axes=axes, makers=tuple(makers), origin=origin)

    def _generalised(self, row: Row) -> Row:
        if row.made_with:
            return replace(row, made_with=self._others(row.made_with))
        return row
