"""Finds the node that onnx2torch converts wrongly."""

from __future__ import annotations

from typing import Any

import onnx
import onnx2torch
import torch

from compatrix_sdk import Job
from compatrix_sdk._explain import findings, locating, runs, writing
from compatrix_sdk._explain.cutting import Cutter, Part
from compatrix_sdk._explain.forking import run_forked
from compatrix_sdk.graphs import GraphCase


def _converted(job: Job, part: Part) -> dict[str, Any]:
    module = onnx2torch.convert(part.model).eval().to(job.device)
    given = [torch.from_numpy(part.feed[one.name].copy()) for one in part.model.graph.input]
    with torch.no_grad():
        result = module(*(tensor.to(job.device) for tensor in given))
    results = result if isinstance(result, (list, tuple)) else [result]
    return {one.name: t.cpu().numpy() for one, t in zip(part.model.graph.output, results)}


def run(job: Job) -> None:
    def test(part: Part) -> str | None:
        return runs.symptom(job, runs.run(job, part), run_forked(lambda: _converted(job, part)))

    graph = GraphCase(job)
    for feed in graph.feeds:
        cutter = Cutter(onnx.load(graph.path), feed)
        reduced = locating.reduce(cutter, test, runs.record(job, cutter)[0])
        if reduced:
            part, finding = reduced
            text = f"onnx2torch goes wrong at {finding['node']['op']}"
            writing.write(job, part, ["onnx2torch"], text)
            findings.leave(job, {**finding, "where": "onnx2torch", "text": text})
            return
    findings.leave(job, {"where": None, "text": "onnx2torch goes wrong at no one node"})
