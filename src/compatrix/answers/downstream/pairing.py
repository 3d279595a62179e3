"""One release of a dependent beside any release of the package, with little else moved."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import cast

from packaging.version import Version

from compatrix.answers.downstream.change import Change, Side, with_project
from compatrix.answers.downstream.dependents import Dependent
from compatrix.answers.downstream.trials import SweepTrials
from compatrix.answers.grading import Grade, Standard
from compatrix.answers.session import Session
from compatrix.answers.stacks import can_be_axis
from compatrix.answers.trials import Trial
from compatrix.model.axes import exact
from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.keys import CheckKey
from compatrix.model.matrix import Matrix
from compatrix.sources.lock import Lock


@dataclass(frozen=True)
class Setup:
    """A dependent's environment with one release of the package."""

    release: str
    matrix: Matrix
    cell: Cell


@dataclass(frozen=True)
class Pairing:
    session: Session
    change: Change
    dependent: Dependent
    version: str

    @property
    def trials(self) -> SweepTrials:
        return cast(SweepTrials, self.session.trials)

    def setup(self, side: Side) -> Setup:
        """As the solver would choose the rest."""
        dependent, matrix = self.dependent, side.matrix
        if dependent.project:
            matrix = with_project(matrix, dependent.project)
        if dependent.extras:
            text = f"{dependent.name}[{','.join(dependent.extras)}]"
            origin = replace(matrix.origin, packages=(*matrix.origin.packages, text))
            matrix = replace(matrix, packages=(*matrix.packages, text), origin=origin)
        value = "auto" if dependent.project else exact(self.version)
        values = {dependent.name: value, self.change.name: side.value}
        return Setup(side.version, matrix, self.change.base.with_axes(values))

    def _session(self, setup: Setup, check: Check | None) -> Session:
        return self.session.of(setup.matrix, [check] if check else [])

    def lock(self, setup: Setup, check: Check | None = None) -> Lock:
        return self._session(setup, check).solve(setup.cell)

    def refusal(self, setup: Setup, check: Check | None = None) -> str:
        return self._session(setup, check).refusal(setup.cell)

    def with_any(self, value: str) -> Setup:
        """With `auto` or `lowest` for the package's version."""
        setup = self.setup(self.change.old)
        return replace(setup, cell=setup.cell.with_axes({self.change.name: value}))

    def later_baseline(self) -> Setup | None:
        """For a dependent that forbids the old release: the first on the way that it admits."""
        if not self.refusal(self.with_any("lowest")):
            lowest = Version(self.lock(self.with_any("lowest")).versions[self.change.name])
            for release in self.change.between(self.change.old.version):
                setup = self.setup(self.change.at(release))
                if Version(release) >= lowest and not self.refusal(setup):
                    return setup
        return None

    def closest(self, old: Setup, setup: Setup, check: Check | None = None) -> Setup:
        """`setup`, with every other package at its version in `old` where the pins allow that."""
        before = self.lock(old, check)
        settled, forced = {self.change.name}, None
        while True:
            moved = {}
            for name, version in self.lock(setup, check).versions.items():
                was = before.by_name.get(name)
                if not was or was.version == version or was.url or name in settled:
                    continue
                if can_be_axis(name, was.version):
                    moved[name] = exact(was.version)
            if not moved:
                return setup
            if forced is None:
                trials = cast(SweepTrials, self._session(setup, check).trials)
                forced = trials.forced_to_move(self.lock(old), setup.cell)
            settled.update(moved)
            pins = [(name, value) for name, value in moved.items() if name not in forced]
            setup = self._holding(setup, pins, check)

    def _holding(self, setup: Setup, pins: Sequence[tuple[str, str]], check: Check | None) -> Setup:
        """With as many of the pins as solve. Most do, so they are tried by halves."""
        held = replace(setup, cell=setup.cell.with_axes(dict(pins)))
        if not self.refusal(held, check):
            return held
        if len(pins) > 1:
            setup = self._holding(setup, pins[: len(pins) // 2], check)
            setup = self._holding(setup, pins[len(pins) // 2 :], check)
        return setup

    def with_solvable_needs(self, check: Check, setups: Sequence[Setup]) -> Check:
        """Without the test requirements that one of the sides cannot have."""

        def needing(needs: Sequence[str]) -> Check:
            return replace(check, case=replace(check.case, needs=tuple(needs)))

        def fits(needs: Sequence[str]) -> bool:
            return not any(self.refusal(setup, needing(needs)) for setup in setups)

        if fits(check.case.needs):
            return check
        kept: list[str] = []
        for need in check.case.needs:
            if fits([*kept, need]):
                kept.append(need)
        return needing(kept)

    def run(self, setup: Setup, check: Check, only: Collection[CheckKey] | None = None) -> Trial:
        return self._session(setup, check).run([setup.cell], only, keep_going=True)[0]

    def grade(self, setup: Setup, check: Check, standard: Standard) -> Grade:
        return self._session(setup, check).grade([setup.cell], standard, keep_going=True)[0]
