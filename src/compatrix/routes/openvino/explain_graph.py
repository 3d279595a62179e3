"""Asks onnx's reference implementation which of two runtimes is right."""

from __future__ import annotations

from typing import Any

import onnx

from compatrix_sdk import Job, Verdict, causes
from compatrix_sdk._explain import findings
from compatrix_sdk.graphs import GraphCase

from .engine import run_file


def run(job: Job) -> None:
    graph = GraphCase(job)
    findings.leave(job, _finding(graph))


def _finding(graph: GraphCase) -> dict[str, Any]:
    try:
        from onnx.reference import ReferenceEvaluator

        evaluator = ReferenceEvaluator(onnx.load(graph.path))
        third = [evaluator.run(None, feed) for feed in graph.feeds]
    except Exception as error:
        text = "OpenVINO and ONNX Runtime differ, and onnx's reference implementation cannot decide"
        return {"where": None, "text": f"{text}: {causes.describe(error)}"}
    ort_agrees = _agree(graph, third, graph.reference())
    openvino_agrees = _agree(graph, third, run_file(graph.job, graph.path, graph.feeds))
    if ort_agrees == openvino_agrees:
        which = "is close to both" if ort_agrees else "agrees with neither"
        return {"where": None, "text": f"onnx's reference implementation {which}"}
    right, wrong = ("ONNX Runtime", "OpenVINO") if ort_agrees else ("OpenVINO", "ONNX Runtime")
    text = f"onnx's reference implementation agrees with {right}, and not with {wrong}"
    return {"where": wrong, "text": text}


def _agree(graph: GraphCase, expected: list[Any], actual: list[Any]) -> bool:
    try:
        graph.match(expected, actual)
    except Verdict:
        return False
    return True
