"""`python torch_samples.py ROUTE OUT.json PREFIX`: torch's samples in a plain loop.

It takes the samples from the suite's own file, and shares nothing else with compatrix.
"""

import json
import sys
from pathlib import Path
from typing import Any

import onnxruntime
import torch
import torch._dynamo.utils

sys.path.insert(0, str(Path(__file__).parents[2] / "smoke"))
from torch_operators import items, outputs_of

route, out, prefix = sys.argv[1:]


def converted(model: Any, tensors: tuple[Any, ...], outputs: int) -> Any:
    if route == "torch-export":
        return torch.export.export(model, tensors).module()(*tensors)
    if route == "inductor":
        counts = torch._dynamo.utils.counters["stats"]
        before = counts["unique_graphs"]
        result = torch.compile(model)(*tensors)
        if counts["unique_graphs"] == before:
            raise RuntimeError("it ran in eager mode")
        return result
    names = [f"x{number}" for number in range(len(tensors))]
    # Without names of their own, an output that is an input makes an invalid graph.
    results = [f"y{number}" for number in range(outputs)]
    dynamo = route == "onnx-dynamo"
    torch.onnx.export(
        model, tensors, "model.onnx", input_names=names, output_names=results, dynamo=dynamo
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession("model.onnx", options)
    feed = {one.name: tensors[names.index(one.name)].numpy() for one in session.get_inputs()}
    return [torch.from_numpy(output) for output in session.run(None, feed)]


def verdict(sample: Any) -> str:
    model = sample.module().eval()
    expected = outputs_of(model(*(tensor.clone() for tensor in sample.tensors)))
    if route.startswith("onnx") and any(one.dtype == torch.bfloat16 for one in expected):
        # ONNX Runtime gives its outputs as numpy arrays, which have no such type.
        return "not-run"
    tensors = tuple(tensor.clone() for tensor in sample.tensors)
    try:
        actual = outputs_of(converted(model, tensors, len(expected)))
    except Exception as error:
        print(error)
        return "fail"
    try:
        torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4, equal_nan=True)
    except AssertionError:
        return "mismatch"
    return "pass"


verdicts = {name: verdict(sample) for name, sample in items().items() if name.startswith(prefix)}
Path(out).write_text(json.dumps(verdicts))
