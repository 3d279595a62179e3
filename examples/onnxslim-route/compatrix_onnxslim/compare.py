"""Holds the simplified graph to the original, both with ONNX Runtime's own optimiser off."""

from compatrix_sdk import Job
from compatrix_sdk.graphs import GraphCase


def run(job: Job) -> None:
    graph = GraphCase(job)
    job.compared_with("the original graph")
    graph.match(graph.reference(), graph.run_file(str(job.received / "slim.onnx")))
