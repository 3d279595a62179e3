"""The steps of `compatrix compare`. They need two environments, so `run` offers none of them."""

from pathlib import Path

from compatrix.model.route import Process, Role, Route, Step
from compatrix.model.row import Row
from compatrix.routes import script
from compatrix.routes.needs import COMPILER, ONNX, TORCH

HERE = Path(__file__).parent
OUTPUTS = "outputs"
_NEEDS = {"model": TORCH, "graph": ONNX, "file": ("numpy",)}
#: The kinds of case that can be timed, and those that have outputs.
KINDS = tuple(_NEEDS)
KINDS_WITH_OUTPUTS = (*KINDS, "script")


def outputs_route(kind: str) -> Route:
    """With the old environment as the maker: the same weights and inputs, run in the cell."""
    if kind == "script":
        return Route(OUTPUTS, kind, script.comparing_steps(Role.MAKER), default=False)
    record = Step(HERE / "record.py", _NEEDS[kind], Role.MAKER)
    return Route(OUTPUTS, kind, [record, Step(HERE / "replay.py", _NEEDS[kind])], default=False)


def compared_nothing(row: Row) -> bool:
    """Whether it is the `outputs` row of a script that turned out to have none."""
    return row.route == OUTPUTS and row.metrics.get("numbers_compared") == 0


def timing_step(kind: str, *, compiled: bool = False) -> Step:
    """It is given the folder that the first step of `outputs_route` leaves."""
    file = HERE / ("time_compiled.py" if compiled else "time_plain.py")
    return Step(file, COMPILER if compiled else _NEEDS[kind], process=Process.ALONE, reusable=False)
