"""Routes and their steps. `Route`, `Step`, `Role` and `Process` are public."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Callable, Dict, Protocol, Sequence

if TYPE_CHECKING:
    from compatrix.model.result import Result
    from compatrix.model.row import Row

#: What an explainer found: `where` and `text` always; the other keys are listed in
#: docs/answers.md. `folder` is where a reduced case was left.
Finding = Dict[str, Any]


class Role(str, enum.Enum):
    """The environment in which a step runs."""

    #: The cell that is being tested.
    CELL = "cell"
    #: The cell with the matrix's `baseline` values. Without that key, the route does not run.
    BASELINE = "baseline"
    #: Each maker under `made-with`. Without that key, the cell itself.
    MAKER = "maker"


class Process(str, enum.Enum):
    """How a step may be started."""

    #: Always in a new process.
    NEW = "new"
    #: Where it is safe, forked from a process that has imported the step and called its `warm()`.
    FORKED = "forked"
    #: In a new process, while no other step runs.
    ALONE = "alone"


@dataclass(frozen=True)
class Step:
    """One file with a `run(job)`, which runs inside an environment under test."""

    file: Path
    #: The packages that it imports, as requirements.
    needs: Sequence[str] = ()
    role: Role = Role.CELL
    process: Process = Process.NEW
    #: False never lets its pass stand for another cell's.
    reusable: bool = True
    #: False says that it reads only what the step before handed on, so that its environment
    #: goes without the case's own dependencies.
    loads_case: bool = True
    #: Whether it ends the process itself, whose exit status is then its verdict.
    judged_by_exit: bool = False
    #: How often it may run the case. It gets the case's timeout for each.
    runs: int = 1
    #: The slow modules that its file imports before any other, in order. Forked steps with the
    #: same ones share the process that imports them.
    preloads: Sequence[str] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "file", Path(self.file))
        object.__setattr__(self, "role", Role(self.role))
        object.__setattr__(self, "process", Process(self.process))
        for name in ("needs", "preloads"):
            value = getattr(self, name)
            object.__setattr__(self, name, (value,) if isinstance(value, str) else tuple(value))

    @property
    def name(self) -> str:
        return self.file.stem


@dataclass(frozen=True)
class Route:
    """One way to test one kind of case: a few steps, each handing a folder to the next."""

    name: str
    #: The kind of case that it takes. A route for two kinds is two Routes with one name.
    kind: str
    steps: Sequence[Step]
    #: What it asks, for the summary under a table: `run`, `compile` or `export`.
    question: str = "run"
    #: False runs it only where `routes` or `--route` names it.
    default: bool = True
    #: Whether it is the one route of its kind that has to pass before the others run.
    reference: bool = False
    #: Whether it only offers a witness, so that its being `unsupported` is nothing against a cell.
    second_opinion: bool = False
    #: Tolerances for a case that gives none.
    rtol: float | None = None
    atol: float | None = None
    #: What `compatrix explain` does with its failures.
    explainer: Callable[[Experiments], Finding] | None = field(default=None, compare=False)
    #: Whether a case's `expected()` is witness enough, so that an item runs even where it failed
    #: the reference route.
    trusts_expected: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "steps", tuple(self.steps))

    @property
    def needs(self) -> set[str]:
        needs: set[str] = set()
        for step in self.steps:
            needs.update(step.needs)
        return needs

    @property
    def uses_baseline(self) -> bool:
        return any(step.role is Role.BASELINE for step in self.steps)

    @property
    def uses_maker(self) -> bool:
        return any(step.role is Role.MAKER for step in self.steps)


class Experiments(Protocol):
    """What a route's explainer is given: it runs steps on one failing check, each in its role."""

    row: Row
    route: Route

    def run(self, step: Step, received: str | None = None, **settings: object) -> Result:
        """`received` is the `handover` of an earlier result."""

    def find(self, step: Step, received: str | None = None, **settings: object) -> Finding:
        """Run a step that leaves a finding."""
