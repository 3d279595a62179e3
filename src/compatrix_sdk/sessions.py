"""ONNX Runtime sessions that run on the provider that was asked for."""

from __future__ import annotations

import os
from typing import Any

import numpy as np
import onnxruntime

from .job import Job, Verdict
from .outcome import Outcome
from .values import Leaf, leaf

_BFLOAT16 = 16


def open_session(job: Job, path: str, level: str = "ORT_ENABLE_ALL", **keywords: Any) -> Any:
    job.stage("load")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "1"))
    options.optimized_model_filepath = keywords.pop("save_to", "")
    name = "CUDAExecutionProvider" if job.device == "cuda" else "CPUExecutionProvider"
    if name not in onnxruntime.get_available_providers():
        raise Verdict(
            Outcome.NOT_RUN, f"this onnxruntime has no {name}; that needs onnxruntime-gpu"
        )
    settings = {}
    if job.device == "cuda":
        getattr(onnxruntime, "preload_dlls", lambda: None)()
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


def run_session(session: Any, feed: dict[str, Leaf]) -> list[Any]:
    """The outputs, as arrays; a bfloat16 one, which numpy cannot hold, as a Leaf."""
    wanted = {one.name for one in (*session.get_inputs(), *session.get_overridable_initializers())}
    feed = {name: item for name, item in feed.items() if name in wanted}
    if not any("bfloat16" in one.type for one in (*session.get_inputs(), *session.get_outputs())):
        return list(session.run(None, {name: item.array.copy() for name, item in feed.items()}))
    wrap = getattr(onnxruntime.OrtValue, "ortvalue_from_numpy_with_onnx_type", None)
    if wrap is None:
        raise Verdict(
            Outcome.UNSUPPORTED, "this onnxruntime cannot take bfloat16 values from Python"
        )
    kept = {name: _bits(item) for name, item in feed.items()}
    given = {
        name: wrap(kept[name], _BFLOAT16)
        if item.dtype == "bfloat16"
        else onnxruntime.OrtValue.ortvalue_from_numpy(kept[name])
        for name, item in feed.items()
    }
    return [_read(value) for value in session.run_with_ort_values(None, given)]


def as_leaf(output: Any, path: str) -> Leaf:
    return output._replace(path=path) if isinstance(output, Leaf) else leaf(output, path)


def _bits(item: Leaf) -> Any:
    array = item.array.copy()
    if item.dtype != "bfloat16":
        return array
    return np.asarray(array.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)


def _read(value: Any) -> Any:
    if "bfloat16" not in value.data_type():
        return value.numpy()
    import ctypes

    data = ctypes.string_at(value.data_ptr(), 2 * int(np.prod(value.shape())))
    wide = np.frombuffer(data, np.uint16).astype(np.uint32) << 16
    return Leaf("", "bfloat16", wide.view(np.float32).reshape(value.shape()))
