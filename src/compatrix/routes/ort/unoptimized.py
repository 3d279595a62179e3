"""Runs a graph as it is written, twice: the reference for the graph's other routes."""

from __future__ import annotations

from compatrix_sdk import Job
from compatrix_sdk.graphs import GraphCase


def run(job: Job) -> None:
    graph = GraphCase(job)
    graph.match(graph.reference(), graph.reference())
    if not job.data.get("self_contained"):
        job.tell({"fingerprint": graph.fingerprint()})
