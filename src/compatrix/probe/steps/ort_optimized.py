"""Compares ONNX Runtime's optimised graph with the graph as it is written."""

from __future__ import annotations

from ..graphs import Graph
from ..job import Job


def run(job: Job) -> None:
    graph = Graph(job)
    graph.match(graph.reference(), graph.outputs("ORT_ENABLE_ALL"))
