"""Under `made-with`, the maker builds a graph case, and each route gets the result."""

from dataclasses import replace
from pathlib import Path

from compatrix.model.route import Process, Role, Route, Step
from compatrix.routes.needs import ONNX, ONNX_FIRST

WRITE_GRAPH = Step(
    Path(__file__).parent / "write_graph.py",
    ONNX,
    Role.MAKER,
    process=Process.FORKED,
    preloads=ONNX_FIRST,
)


def on_made_graph(route: Route) -> Route:
    """The same route, whose one step reads the maker's graph in place of the case."""
    (step,) = route.steps
    return replace(route, steps=(WRITE_GRAPH, replace(step, loads_case=False)))
