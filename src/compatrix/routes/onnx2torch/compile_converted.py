"""Compares onnx2torch's module under torch.compile with ONNX Runtime."""

from __future__ import annotations

from compatrix_sdk import Job, compiling
from compatrix_sdk.compare import Sides
from compatrix_sdk.graphs import GraphCase

from .convert import convert, outputs

warm = compiling.warm


def run(job: Job) -> None:
    graph = GraphCase(job)
    expected = graph.reference()
    actual = compiling.compiled(job, convert(graph), lambda module: outputs(graph, module))
    job.compared_with("ONNX Runtime")
    graph.match(expected, actual, Sides("ONNX Runtime", "the compiled module"))
