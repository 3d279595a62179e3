"""Holds OpenVINO to a graph's expected outputs, or else to ONNX Runtime's."""

from __future__ import annotations

from compatrix_sdk import Job, Outcome, Verdict, causes, values
from compatrix_sdk.compare import Sides
from compatrix_sdk.graphs import GraphCase

from .engine import run_file


def run(job: Job) -> None:
    graph = GraphCase(job)
    if graph.expects_every_output:
        actual = run_file(job, graph.path, graph.feeds)
        graph.hold_to_expected(actual, "OpenVINO", lambda got: _second_opinion(graph, got))
        return
    try:
        expected = graph.reference()
    except Verdict:
        raise
    except Exception as error:
        cause = f"ONNX Runtime, its witness, cannot run it: {causes.describe(error)}"
        raise Verdict(Outcome.BLOCKED, cause) from error
    job.compared_with("ONNX Runtime")
    actual = run_file(job, graph.path, graph.feeds)
    graph.match(expected, actual, Sides("ONNX Runtime", "OpenVINO"))


def _second_opinion(graph: GraphCase, outputs: list[values.Value]) -> str:
    """The case can be as wrong as the runtime."""
    try:
        theirs = graph.frozen(graph.reference())
    except Exception as error:
        print(f"ONNX Runtime cannot run it: {causes.describe(error)}")
        return "nothing here says which is right"
    finally:
        graph.job.stage("match")
    if not graph.against_expected(theirs).worst:
        return "OpenVINO is outvoted, as ONNX Runtime gives what was expected"
    if not graph.compared(theirs, outputs).worst:
        graph.job.measure(expected_outvoted=1)
        return "ONNX Runtime agrees with OpenVINO, so the expected outputs may be at fault"
    return "ONNX Runtime agrees with neither"
