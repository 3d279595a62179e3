"""Runs a graph as it is written, twice: the reference for the graph's other routes."""

from __future__ import annotations

from compatrix_sdk import Job, compare, onnx_reference, values
from compatrix_sdk.compare import Sides
from compatrix_sdk.graphs import EXPECTED, GraphCase


def run(job: Job) -> None:
    graph = GraphCase(job)
    first, second = graph.reference(), graph.reference()
    if graph.expected:
        _hold_to_expected(graph, graph.frozen(first))
    graph.match(first, second, Sides("one run", "another"))
    if not job.data.get("self_contained"):
        job.tell({"fingerprint": graph.fingerprint()})


def _hold_to_expected(graph: GraphCase, outputs: list[values.Value]) -> None:
    """The case can be as wrong as the runtime, so a third opinion is asked for."""
    graph.job.compared_with(EXPECTED)
    found = graph.against_expected(outputs, "ONNX Runtime")
    if found.worst:
        found = found.remarked(_third_opinion(graph, outputs))
    compare.conclude(graph.job, found)


def _third_opinion(graph: GraphCase, outputs: list[values.Value]) -> str:
    try:
        third = graph.frozen(onnx_reference.run(graph.path, graph.feeds))
    except onnx_reference.CannotRun as error:
        print(error)
        return "nothing here says which is right"
    with_case = not graph.against_expected(third).worst
    with_runtime = not graph.compared(third, outputs).worst
    if with_case == with_runtime:
        return f"{onnx_reference.NAME} does not decide between them"
    if with_case:
        return f"ONNX Runtime is outvoted, as {onnx_reference.NAME} gives what was expected"
    return f"{EXPECTED} are outvoted, as {onnx_reference.NAME} agrees with ONNX Runtime"
