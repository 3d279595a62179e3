"""Compares the module that onnx2torch makes of a graph with ONNX Runtime."""

from __future__ import annotations

from typing import Any

import onnx
import onnx2torch
import torch

from compatrix_sdk import Job, Outcome, Verdict
from compatrix_sdk.compare import Sides
from compatrix_sdk.feeds import dtype_name, required_inputs
from compatrix_sdk.graphs import GraphCase
from compatrix_sdk.models import require_device


def convert(graph: GraphCase) -> Any:
    graph.job.stage("load")
    require_device(graph.job)
    return onnx2torch.convert(onnx.load(graph.path)).eval().to(graph.job.device)


def outputs(graph: GraphCase, module: Any) -> list[list[Any]]:
    results = []
    for feed in graph.feeds:
        given = [_tensor(feed.get(one.name), one) for one in required_inputs(graph.proto)]
        given = [tensor.to(graph.job.device) for tensor in given]
        with torch.no_grad():
            result = module(*given)
        results.append(list(result) if isinstance(result, (list, tuple)) else [result])
    return results


def _tensor(value: Any, declared: Any) -> Any:
    dtype = dtype_name(declared.type.tensor_type.elem_type)
    if not hasattr(torch, dtype):
        cause = f"onnx2torch takes only tensors of torch's types, and {declared.name!r} is none"
        raise Verdict(Outcome.UNSUPPORTED, cause)
    return torch.from_numpy(value.copy()).to(getattr(torch, dtype))


def run(job: Job) -> None:
    graph = GraphCase(job)
    expected, module = graph.reference(), convert(graph)
    job.stage("run")
    job.compared_with("ONNX Runtime")
    graph.match(expected, outputs(graph, module), Sides("ONNX Runtime", "onnx2torch"))
