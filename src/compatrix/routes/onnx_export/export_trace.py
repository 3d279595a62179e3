"""Exports to ONNX by tracing. Its TracerWarnings stay in the log as evidence."""

from __future__ import annotations

import inspect
import io
from typing import Any

import torch

from compatrix_sdk import Job
from compatrix_sdk.exporting import Export


def _this_exporter() -> dict[str, Any]:
    # The default changed, so the exporter is always named where there is a choice.
    return {"dynamo": False} if "dynamo" in inspect.signature(torch.onnx.export).parameters else {}


def warm() -> None:
    torch.onnx.export(torch.nn.ReLU(), (torch.ones(2),), io.BytesIO(), **_this_exporter())


def write(export: Export) -> None:
    axes = {
        name: {d: export.dimension_name(sizes) for d, sizes in dims.items()}
        for name, dims in zip(export.names, export.dynamic)
        if dims
    }
    keywords = {**export.onnx_keywords(), **_this_exporter(), "dynamic_axes": axes or None}
    # Not under no_grad, where attention takes a fast path that has no ONNX form.
    torch.onnx.export(export.model, export.arguments, export.path, **keywords)


def run(job: Job) -> None:
    export = Export(job, avoid_ones=False)
    write(export)
    export.hand_over()
