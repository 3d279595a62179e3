"""Compares ONNX Runtime's kernels, with the optimiser off, with onnx's reference implementation."""

from __future__ import annotations

from compatrix_sdk import Job, Outcome, Verdict, compare, onnx_reference, structure
from compatrix_sdk.graphs import EXPECTED, GraphCase


def run(job: Job) -> None:
    graph = GraphCase(job)
    try:
        theirs = graph.frozen(onnx_reference.run(graph.path, graph.feeds))
    except onnx_reference.CannotRun as error:
        if graph.expected:
            # The graph is not without a witness: its reference route was held to these.
            job.compared_with(EXPECTED)
        raise Verdict(Outcome.UNSUPPORTED, str(error)) from error
    ours = graph.frozen(graph.reference())
    job.compared_with(onnx_reference.NAME)
    # ONNX Runtime widens half precision on a CPU, where the reference rounds after each node.
    computed_in = structure.coarsest_float(graph.proto)
    if graph.expected:
        found = graph.against_expected(theirs, onnx_reference.NAME, computed_in)
        opinion = "it is outvoted, as ONNX Runtime gives what was expected"
        compare.conclude(job, found.remarked(opinion))
    sides = compare.Sides(onnx_reference.NAME, "ONNX Runtime")
    found = graph.compared(theirs, ours, sides, computed_in)
    compare.conclude(job, found.remarked("nothing here says which is right"))
    graph.require_evidence(ours)
