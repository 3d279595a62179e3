"""Exports to ONNX through torch.export, with no falling back to a trace."""

from __future__ import annotations

import importlib
import inspect
import os
import tempfile
from typing import Any

import torch

from compatrix_sdk import Job, Outcome, Verdict
from compatrix_sdk.exporting import Export

from . import shortcuts


def _this_exporter() -> dict[str, Any]:
    parameters = inspect.signature(torch.onnx.export).parameters
    # Before `dynamic_shapes` came, dynamo=True named an earlier exporter.
    if "dynamo" not in parameters or "dynamic_shapes" not in parameters:
        raise Verdict(
            Outcome.UNSUPPORTED, "this torch.onnx.export has no exporter based on torch.export"
        )
    return {"dynamo": True, **({"fallback": False} if "fallback" in parameters else {})}


def _forbid_tracing() -> None:
    """Some releases quietly capture by JIT trace when torch.export fails."""

    def refuse(*_: Any, **__: Any) -> None:
        raise RuntimeError("capturing by JIT trace is not this route")

    try:
        strategies = importlib.import_module("torch.onnx._internal.exporter._capture_strategies")
    except ImportError:
        return
    if hasattr(strategies, "JitTraceConvertStrategy"):
        strategies.JitTraceConvertStrategy._capture = refuse


def warm() -> None:
    shortcuts.keep_operator_library()
    with tempfile.TemporaryDirectory() as folder:
        model, path = torch.nn.Sequential(torch.nn.ReLU()).eval(), os.path.join(folder, "warm.onnx")
        torch.onnx.export(model, (torch.ones(2),), path, **_this_exporter())


def write(export: Export) -> None:
    keywords = {**export.onnx_keywords(), **_this_exporter()}
    keywords["dynamic_shapes"] = export.dynamic_shapes()
    _forbid_tracing()
    with torch.no_grad(), shortcuts.one_scan_of_operators():
        torch.onnx.export(export.model, export.arguments, export.path, **keywords)


def run(job: Job) -> None:
    job.stage("export")
    _this_exporter()
    if job.item:
        shortcuts.keep_operator_library()
    export = Export(job, avoid_ones=True)
    write(export)
    export.hand_over()
