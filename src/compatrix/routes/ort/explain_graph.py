"""Finds where a graph case goes wrong in ONNX Runtime."""

from __future__ import annotations

import onnx

from compatrix_sdk import Job
from compatrix_sdk._explain import findings, locating
from compatrix_sdk.graphs import GraphCase


def run(job: Job) -> None:
    graph = GraphCase(job)
    model = onnx.load(graph.path)
    # Only a compare() of the case can object to what the graph gives with no optimiser.
    kernel = [locating.in_kernel] if graph.custom else []
    for search in (locating.in_loading, locating.in_optimiser, *kernel):
        for feed in graph.feeds:
            finding = search(job, model, feed)
            if finding:
                findings.leave(job, finding)
                return
    text = "no optimiser level changes the result, and no node stands out"
    findings.leave(job, {"where": None, "text": text})
