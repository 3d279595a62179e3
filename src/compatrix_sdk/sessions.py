"""ONNX Runtime sessions that run on the provider that was asked for."""

from __future__ import annotations

import copy
import os
import re
from typing import Any

import numpy as np
import onnxruntime

from .job import Job, Verdict
from .outcome import Outcome
from .values import Leaf

_BFLOAT16 = 16
_BFLOAT16_TENSOR = "tensor(bfloat16)"
_BEYOND_PYTHON = re.compile(r"float[48]|int[24]\b|\(tensor\(bfloat16", re.IGNORECASE)


def open_session(
    job: Job, path: str, level: str = "ORT_ENABLE_ALL", save_to: str = "", **keywords: Any
) -> Any:
    job.stage("load")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "1"))
    options.optimized_model_filepath = save_to
    name = "CUDAExecutionProvider" if job.device == "cuda" else "CPUExecutionProvider"
    if name not in onnxruntime.get_available_providers():
        raise Verdict(
            Outcome.NOT_RUN, f"this onnxruntime has no {name}; that needs onnxruntime-gpu"
        )
    settings = {}
    if job.device == "cuda":
        if hasattr(onnxruntime, "preload_dlls"):
            onnxruntime.preload_dlls()
        # Older releases lack the setting, and follow NVIDIA_TF32_OVERRIDE alone.
        if tuple(map(int, onnxruntime.__version__.split(".")[:2])) >= (1, 18):
            settings["use_tf32"] = "0"
    # By path, so that external data is found.
    session = onnxruntime.InferenceSession(
        path, options, providers=[(name, settings)], enable_fallback=0, **keywords
    )
    if session.get_providers()[0] != name:
        raise Verdict(
            Outcome.ERROR, f"{name} could not start, and the session fell back to the CPU"
        )
    session.disable_fallback()
    return session


def run_session(session: Any, feed: dict[str, Any]) -> list[Any]:
    """The outputs, as arrays; a bfloat16 one, which numpy cannot hold, as a Leaf.

    An input is a Leaf or an array, or a list, a dict or None where the graph takes that.
    """
    inputs = (*session.get_inputs(), *session.get_overridable_initializers())
    given = {}
    for one in inputs:
        value = feed.get(one.name)
        if value is not None:
            given[one.name] = copy.deepcopy(value.array if isinstance(value, Leaf) else value)
    types = {one.name: one.type for one in (*inputs, *session.get_outputs())}
    for name, declared in types.items():
        if _BEYOND_PYTHON.search(declared):
            cause = f"{name!r} is a {declared}, which onnxruntime cannot exchange with numpy"
            raise Verdict(Outcome.UNSUPPORTED, cause)
    if _BFLOAT16_TENSOR in types.values():
        return _run_with_bfloat16(session, given, types)
    return list(session.run(None, given))


def _run_with_bfloat16(session: Any, given: dict[str, Any], types: dict[str, str]) -> list[Any]:
    wrap = getattr(onnxruntime.OrtValue, "ortvalue_from_numpy_with_onnx_type", None)
    if wrap is None:
        raise Verdict(
            Outcome.UNSUPPORTED, "this onnxruntime cannot take bfloat16 values from Python"
        )
    for declared in types.values():
        if not declared.startswith("tensor(") or declared == "tensor(string)":
            cause = f"onnxruntime cannot take a {declared} from Python along with bfloat16"
            raise Verdict(Outcome.UNSUPPORTED, cause)
    wrapped = {}
    # An OrtValue borrows its array's memory, so `given` keeps each alive.
    for name, array in given.items():
        if types[name] == _BFLOAT16_TENSOR:
            bits = array.astype(np.float32).view(np.uint32) >> 16
            given[name] = np.asarray(bits).astype(np.uint16, order="C")
            wrapped[name] = wrap(given[name], _BFLOAT16)
        else:
            wrapped[name] = onnxruntime.OrtValue.ortvalue_from_numpy(array)
    return [_read(value) for value in session.run_with_ort_values(None, wrapped)]


def _read(value: Any) -> Any:
    if "bfloat16" not in value.data_type():
        return value.numpy()
    import ctypes

    data = ctypes.string_at(value.data_ptr(), 2 * int(np.prod(value.shape())))
    wide = np.frombuffer(data, np.uint16).astype(np.uint32) << 16
    return Leaf("", "bfloat16", wide.view(np.float32).reshape(value.shape()))
