"""What a route's explainer works with."""

from collections.abc import Callable
from typing import Any, Protocol

from compatrix.model.result import Result
from compatrix.model.route import Route, Step
from compatrix.model.row import Row

#: `where` and `text` always; the other keys are listed in docs/answers.md. `folder` is where a
#: reduced case was left.
Finding = dict[str, Any]


class Experiments(Protocol):
    """Runs steps on one failing check, each in the environment of its role."""

    row: Row
    route: Route

    def run(self, step: Step, received: str | None = None, **settings: object) -> Result:
        """`received` is the `handover` of an earlier result."""

    def find(self, step: Step, received: str | None = None, **settings: object) -> Finding:
        """Run a step that leaves a finding."""


Explainer = Callable[[Experiments], Finding]
