"""Solving one requirement by itself, which tells a missing release from a clash."""

from dataclasses import replace

from compatrix.errors import MachineError
from compatrix.model.names import requirement_name
from compatrix.sources.lock import Artifact
from compatrix.sources.policy import Unsolvable
from compatrix.sources.pypi.overriding import unpinned
from compatrix.sources.pypi.solver import Problem, cause_of, solve


class Alone:
    """Remembers its answers, as many cells ask about the same requirement."""

    def __init__(self) -> None:
        self._answers: dict[tuple[object, ...], tuple[Artifact, ...] | Unsolvable] = {}

    def solve(
        self, problem: Problem, requirement: str, *, no_deps: bool = False
    ) -> tuple[Artifact, ...] | Unsolvable:
        """The requirement on the problem's platform, Python and date, with nothing beside it."""
        overrides = []
        for text in problem.overrides:
            if "@" in text or requirement_name(text) == requirement_name(requirement):
                overrides.append(text)
            else:
                # The pins that it lifts stay lifted, and its own is no part of the question.
                overrides.append(unpinned(text))
        alone = replace(
            problem,
            requirements=(requirement,),
            projects=(),
            overrides=tuple(overrides),
            lowest=False,
            no_deps=no_deps,
        )
        settings = alone.index.settings
        key: tuple[object, ...] = (requirement, no_deps, alone.platform, alone.python, alone.as_of)
        key += (
            alone.generic,
            alone.builds,
            alone.constraints,
            alone.overrides,
            alone.unpinned,
            repr(alone.metadata),
            settings.links,
            repr(settings.homes),
        )
        if key not in self._answers:
            try:
                self._answers[key] = solve(alone)
            except Unsolvable as error:
                _require_recent_system(alone, error)
                self._answers[key] = error
        return self._answers[key]

    def fitting(self, problem: Problem, requirement: str) -> Artifact | None:
        """The artifact that a requirement names, if the problem's platform has one."""
        free = replace(problem, builds=(), constraints=(), held={})
        found = self.solve(free, requirement, no_deps=True)
        if isinstance(found, Unsolvable):
            return None
        return found[0]


def _require_recent_system(problem: Problem, error: Unsolvable) -> None:
    """Raise if the wheels exist, and only this machine is too old for them."""
    if "platform tag" not in error.log:
        return
    try:
        solve(replace(problem, generic=True))
    except Unsolvable:
        return
    cause = f"this system is too old for these wheels: {cause_of(error.log)}"
    raise MachineError(cause, error.log)
