"""`python architectures.py OUT.json NAME…`: architectures through three exporters, in a plain loop.

It builds each once, with the suite's own file, and shares nothing else with compatrix.
"""

import copy
import json
import sys
from pathlib import Path

import onnxruntime
import torch

sys.path.insert(0, str(Path(__file__).parents[2] / "smoke"))
from transformers_architectures import built

ROUTES = ("torch-export", "onnx-torchscript", "onnx-dynamo")


def exported_outputs(route, model, examples):
    axes = []
    for one, other in zip(*examples, strict=True):
        axes.append([axis for axis in range(one.dim()) if one.shape[axis] != other.shape[axis]])
    shapes = (tuple(dict.fromkeys(varying, torch.export.Dim.AUTO) for varying in axes),)
    if route == "torch-export":
        with torch.no_grad():
            module = torch.export.export(model, examples[0], dynamic_shapes=shapes).module()
            return [module(*example) for example in examples]
    names = model.names
    settings = {"dynamo": True, "dynamic_shapes": shapes}
    if route == "onnx-torchscript":
        settings = {"dynamo": False, "dynamic_axes": dict(zip(names, axes, strict=True))}
    with torch.set_grad_enabled(route == "onnx-torchscript"):
        torch.onnx.export(model, examples[0], "model.onnx", input_names=names, **settings)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession("model.onnx", options)
    outputs = []
    for example in examples:
        feed = {one.name: example[names.index(one.name)].numpy() for one in session.get_inputs()}
        outputs.append(tuple(map(torch.from_numpy, session.run(None, feed))))
    return outputs


def verdict(route, model, examples, expected):
    try:
        actual = exported_outputs(route, copy.deepcopy(model), examples)
    except Exception:
        return "fail"
    try:
        torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-3)
    except AssertionError:
        return "mismatch"
    return "pass"


def main(out, *names):
    verdicts = {}
    for name in names:
        try:
            model, examples = built(name)
        except Exception:
            for route in ROUTES:
                verdicts[f"{name} {route}"] = "blocked"
            continue
        with torch.no_grad():
            expected = [copy.deepcopy(model)(*example) for example in examples]
        for route in ROUTES:
            verdicts[f"{name} {route}"] = verdict(route, model, examples, expected)
    Path(out).write_text(json.dumps(verdicts))


main(*sys.argv[1:])
