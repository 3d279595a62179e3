"""Compares ONNX Runtime's optimised graph with the graph as it is written."""

from __future__ import annotations

from compatrix_sdk import Job
from compatrix_sdk.graphs import GraphCase


def run(job: Job) -> None:
    graph = GraphCase(job)
    job.compared_with("the unoptimised graph")
    graph.match(graph.reference(), graph.outputs("ORT_ENABLE_ALL"))
