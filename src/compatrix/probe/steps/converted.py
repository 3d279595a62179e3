"""Compares the module that onnx2torch makes of a graph with ONNX Runtime."""

from __future__ import annotations

from typing import Any

import onnx
import onnx2torch
import torch

from ..graphs import Graph
from ..job import Job
from ..models import require_device


def warm() -> None:
    """Importing this module has imported torch and onnx2torch."""


def convert(graph: Graph) -> Any:
    graph.job.stage("load")
    require_device(graph.job)
    return onnx2torch.convert(onnx.load(graph.path)).eval().to(graph.job.device)


def outputs(graph: Graph, module: Any) -> list[list[Any]]:
    results = []
    for feed in graph.feeds:
        given = [torch.from_numpy(feed[n].copy()).to(graph.job.device) for n in graph.input_names]
        with torch.no_grad():
            result = module(*given)
        results.append(list(result) if isinstance(result, (list, tuple)) else [result])
    return results


def run(job: Job) -> None:
    graph = Graph(job)
    expected, module = graph.reference(), convert(graph)
    job.stage("run")
    graph.match(expected, outputs(graph, module))
