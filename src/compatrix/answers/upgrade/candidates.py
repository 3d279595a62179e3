"""The environments that a project's tool solves to, made ready to run."""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

from compatrix.answers.mixes import Mixes, added, extended
from compatrix.answers.session import Session
from compatrix.answers.stacks import Stack
from compatrix.model.cell import Cell
from compatrix.model.names import requirement_name
from compatrix.sources.protocol import Refused


@dataclass(frozen=True)
class Solution:
    stack: Stack
    #: The lock file that says so. Empty where the project has none.
    text: str = ""


@dataclass(frozen=True)
class Forks:
    #: Those of which the lock has several releases, as for different Pythons.
    packages: Collection[str] = ()
    #: Markers that hold here and not everywhere, the widest first.
    markers: Sequence[str] = ()


class Tool(Protocol):
    def solve(self, constraints: Sequence[str]) -> Solution:
        """The upgrade under these constraints. Raises Refused if there is none."""

    def commands(self, constraints: Sequence[str], solution: Solution) -> list[str]:
        """The shell lines with which the user gets this solution. Empty if there are none."""


@dataclass(frozen=True)
class Candidate:
    constraints: Sequence[str]
    solution: Solution
    #: From the old environment to this one, both with what the checks need.
    mixes: Mixes

    @property
    def cell(self) -> Cell:
        return self.mixes.cell(self.mixes.changed)

    @property
    def own(self) -> Collection[str]:
        """The packages that the tool chose, unlike those that were added for the checks."""
        return self.solution.stack.environment.locked_names


class Candidates:
    """Asks the tool once for each set of constraints."""

    def __init__(
        self, session: Session, tool: Tool, old: Stack, holds: Sequence[str], forks: Forks
    ) -> None:
        """`old` is solved. Every candidate is under `holds` too."""
        self._forks = forks
        self.session, self._tool, self._holds = session, tool, holds
        self.old = extended(session.trials, old) or old
        self._added = added(old, self.old)
        self._solved: dict[tuple[str, ...], Candidate | Refused] = {}

    def under(self, constraints: Sequence[str]) -> Candidate:
        """Raises Refused where the tool finds no solution."""
        key = (*self._holds, *constraints)
        if key not in self._solved:
            try:
                self._solved[key] = self._solve(constraints)
            except Refused as refused:
                self._solved[key] = refused
        found = self._solved[key]
        if isinstance(found, Refused):
            raise found
        return found

    def _solve(self, limits: Sequence[str]) -> Candidate:
        """A limit holds everywhere, unless another Python or platform needs what it keeps out."""
        wordings = [list(limits)]
        forked = [text for text in limits if requirement_name(text) in self._forks.packages]
        if forked:
            for marker in self._forks.markers:
                marked = {text: f"{text}; {marker}" for text in forked}
                wordings.append([marked.get(text, text) for text in limits])
        for wording in wordings[:-1]:
            with contextlib.suppress(Refused):
                return self._ready((*self._holds, *wording))
        return self._ready((*self._holds, *wordings[-1]))

    def _ready(self, constraints: Sequence[str]) -> Candidate:
        solution = self._tool.solve(constraints)
        trials, stack = self.session.trials, solution.stack
        new = extended(trials, stack, self.old) or extended(trials, stack) or stack
        if constraints:
            new = replace(new, name=f"{new.name} ({', '.join(constraints)})")
        both = {"old": self._added, "new": added(stack, new)}
        return Candidate(constraints, solution, Mixes(self.session, self.old, new, both))
