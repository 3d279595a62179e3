"""Compares onnx2torch's module under torch.compile with ONNX Runtime."""

from __future__ import annotations

from .. import compiling
from ..graphs import Graph
from ..job import Job
from .converted import convert, outputs

warm = compiling.warm


def run(job: Job) -> None:
    graph = Graph(job)
    expected = graph.reference()
    actual = compiling.compiled(job, convert(graph), lambda module: outputs(graph, module))
    graph.match(expected, actual)
