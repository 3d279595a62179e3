"""Asks onnx's reference implementation which of two runtimes is right."""

from __future__ import annotations

from typing import Any

from compatrix_sdk import Job, onnx_reference
from compatrix_sdk._explain import findings
from compatrix_sdk.graphs import GraphCase

from .engine import run_file


def run(job: Job) -> None:
    graph = GraphCase(job)
    findings.leave(job, _finding(graph))


def _finding(graph: GraphCase) -> dict[str, Any]:
    try:
        third = onnx_reference.run(graph.path, graph.feeds)
    except onnx_reference.CannotRun as error:
        return {"where": None, "text": f"OpenVINO and ONNX Runtime differ, and {error}"}
    ort_agrees = _agree(graph, third, graph.reference())
    openvino_agrees = _agree(graph, third, run_file(graph.job, graph.path, graph.feeds))
    if ort_agrees == openvino_agrees:
        which = "is close to both" if ort_agrees else "agrees with neither"
        return {"where": None, "text": f"onnx's reference implementation {which}"}
    right, wrong = ("ONNX Runtime", "OpenVINO") if ort_agrees else ("OpenVINO", "ONNX Runtime")
    text = f"onnx's reference implementation agrees with {right}, and not with {wrong}"
    return {"where": wrong, "text": text}


def _agree(graph: GraphCase, expected: list[Any], actual: list[Any]) -> bool:
    return graph.compared(graph.frozen(expected), graph.frozen(actual)).worst is None
