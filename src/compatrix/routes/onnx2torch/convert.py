"""Compares the module that onnx2torch makes of a graph with ONNX Runtime."""

from __future__ import annotations

from typing import Any

import onnx
import onnx2torch
import torch

from compatrix_sdk import Job
from compatrix_sdk.graphs import GraphCase
from compatrix_sdk.models import require_device


def convert(graph: GraphCase) -> Any:
    graph.job.stage("load")
    require_device(graph.job)
    return onnx2torch.convert(onnx.load(graph.path)).eval().to(graph.job.device)


def outputs(graph: GraphCase, module: Any) -> list[list[Any]]:
    results = []
    for feed in graph.feeds:
        given = [torch.from_numpy(feed[n].copy()).to(graph.job.device) for n in graph.input_names]
        with torch.no_grad():
            result = module(*given)
        results.append(list(result) if isinstance(result, (list, tuple)) else [result])
    return results


def run(job: Job) -> None:
    graph = GraphCase(job)
    expected, module = graph.reference(), convert(graph)
    job.stage("run")
    job.compared_with("ONNX Runtime")
    graph.match(expected, outputs(graph, module))
