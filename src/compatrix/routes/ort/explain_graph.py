"""Finds where a graph case goes wrong in ONNX Runtime."""

from __future__ import annotations

from compatrix_sdk import Job
from compatrix_sdk._explain import findings, locating
from compatrix_sdk.graphs import GraphCase


def run(job: Job) -> None:
    is_optimised = findings.settings(job)["optimised"]
    graph = GraphCase(job)
    searches = [locating.in_loading]
    if is_optimised:
        searches.append(locating.in_optimiser)
        text = "no optimiser level changes the result, and no node stands out"
    else:
        text = "no node stands out"
    # Only the case itself can object to what the graph gives with no optimiser.
    if not is_optimised and (graph.custom or graph.expected):
        searches.append(locating.in_kernel)
        text = "at no one node does ONNX Runtime part from onnx's reference implementation"
    findings.leave(job, locating.first_of(searches, graph) or {"where": None, "text": text})
