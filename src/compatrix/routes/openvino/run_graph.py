"""Compares OpenVINO with ONNX Runtime on a graph."""

from __future__ import annotations

from compatrix_sdk import Job
from compatrix_sdk.compare import Sides
from compatrix_sdk.graphs import GraphCase

from .engine import run_file


def run(job: Job) -> None:
    graph = GraphCase(job)
    expected = graph.reference()
    job.compared_with("ONNX Runtime")
    actual = run_file(job, graph.path, graph.feeds)
    graph.match(expected, actual, Sides("ONNX Runtime", "OpenVINO"))
