"""`check.py VERDICTS CASE…`: the comparisons that compatrix makes, in one process."""

import copy
import functools
import json
import runpy
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch

Inputs = list[tuple[Any, ...]]


def eager(model: Any, inputs: Inputs) -> list[Any]:
    with torch.no_grad():
        return [model(*copy.deepcopy(given)).numpy() for given in inputs]


def inductor(model: Any, inputs: Inputs) -> list[Any]:
    counters = torch._dynamo.utils.counters["stats"]
    before = counters["unique_graphs"]
    outputs = eager(torch.compile(model), inputs)
    assert counters["unique_graphs"] > before, "nothing was compiled"
    return outputs


def exported(model: Any, inputs: Inputs, *, dynamo: bool) -> list[Any]:
    names = [f"input{number}" for number in range(len(inputs[0]))]
    varying = [
        [d for d in range(tensors[0].dim()) if len({t.shape[d] for t in tensors}) > 1]
        for tensors in zip(*inputs, strict=True)
    ]
    sizes: dict[str, Any] = {}
    if any(varying) and dynamo:
        sizes["dynamic_shapes"] = [dict.fromkeys(ds, torch.export.Dim.AUTO) for ds in varying]
    elif any(varying):
        axes = zip(names, varying, strict=True)
        sizes["dynamic_axes"] = {name: {d: f"n{d}" for d in ds} for name, ds in axes}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/model.onnx"
        torch.onnx.export(model, inputs[0], path, input_names=names, dynamo=dynamo, **sizes)
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    feeds = [dict(zip(names, (t.numpy() for t in given), strict=True)) for given in inputs]
    return [session.run(None, feed)[0] for feed in feeds]


def agrees(actual: Any, expected: Any) -> bool:
    scale = max(4 * float(np.quantile(np.abs(expected[expected != 0]), 0.25)), 1e-2)
    alike = (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    return alike and bool(np.allclose(actual, expected, rtol=1e-4, atol=1e-4 * scale))


ROUTES: dict[str, Callable[[Any, Inputs], list[Any]]] = {
    "eager": eager,
    "inductor": inductor,
    "onnx-torchscript": functools.partial(exported, dynamo=False),
    "onnx-dynamo": functools.partial(exported, dynamo=True),
}

verdicts = {}
for file in map(Path, sys.argv[2:]):
    case = runpy.run_path(str(file))
    torch.manual_seed(0)
    model, inputs = case["model"]().eval(), list(case["inputs"]())
    expected = eager(copy.deepcopy(model), inputs)
    for name, route in ROUTES.items():
        try:
            same = all(map(agrees, route(copy.deepcopy(model), inputs), expected))
            verdicts[f"{file.stem} {name}"] = "pass" if same else "mismatch"
        except Exception:
            traceback.print_exc()
            verdicts[f"{file.stem} {name}"] = "fail"
Path(sys.argv[1]).write_text(json.dumps(verdicts))
