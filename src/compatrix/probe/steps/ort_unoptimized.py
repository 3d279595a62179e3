"""Runs a graph as it is written, twice: the reference for the graph's other routes."""

from __future__ import annotations

from ..graphs import Graph
from ..job import Job


def run(job: Job) -> None:
    graph = Graph(job)
    graph.match(graph.reference(), graph.reference())
