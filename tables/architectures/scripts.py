"""`python scripts.py SUITE OUT.jsonl < CHECKS.json`: a plain script for each check, and its ending.

It runs in the environment of the rows. The scripts take an architecture's sizes from the suite, but
keep the library's own initial weights where those show the fault, and share no code with compatrix.
"""

import contextlib
import gc
import importlib
import json
import os
import re
import runpy
import sys
import traceback
from pathlib import Path

import onnxruntime  # noqa: F401  Imported here so that no script has to wait for it.
import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "smoke"))
from _architectures import first_that_works

HEAD = '''\
"""{item} on {route}: this ends in an error while the fault is there."""

import copy

import onnxruntime
import torch
import {library}

torch.manual_seed(0)
network = {network}
{weights}

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.network = network

    def forward(self, {names}):
        outputs = leaves_of(self.network({call}))
        return tuple(outputs[number] for number in {positions})


def leaves_of(output):
    if isinstance(output, dict):
        output = list(output.values())
    if not isinstance(output, (list, tuple)):
        return [output]
    return [leaf for inner in output for leaf in leaves_of(inner)]


model = Model().eval()
examples = [
{examples}
]
with torch.no_grad():
    wanted = [copy.deepcopy(model)(*example) for example in examples]
names, axes = {name_list}, {axes}
'''
#: New models have zeros and ones that can hide a fault.
WEIGHTS = """\
for weight in network.parameters():
    if weight.dim() > 1:
        torch.nn.init.normal_(weight, std=weight[0].numel() ** -0.5)
    elif weight.is_floating_point():
        weight.data += 0.1 * torch.randn_like(weight)
"""
SHAPES = "shapes = tuple(dict.fromkeys(varying, torch.export.Dim.AUTO) for varying in axes)\n"
IN_RUNTIME = """\
session = onnxruntime.InferenceSession("model.onnx")
for one in session.get_inputs():
    if any(isinstance(one.shape[axis], int) for axis in axes[names.index(one.name)]):
        raise RuntimeError(f"a dynamic size of {one.name} was fixed")
actual = []
for example in examples:
    feed = {one.name: example[names.index(one.name)].numpy() for one in session.get_inputs()}
    actual.append(tuple(map(torch.from_numpy, session.run(None, feed))))
"""
ROUTES = {
    "onnx-torchscript": """\
settings = {"input_names": names, "dynamic_axes": dict(zip(names, axes))}
torch.onnx.export(model, examples[0], "model.onnx", dynamo=False, **settings)
"""
    + IN_RUNTIME,
    # Some releases fall back to a trace unless they are told not to.
    "onnx-dynamo": SHAPES
    + """\
settings = {"input_names": names, "dynamic_shapes": shapes}
if "fallback" in torch.onnx.export.__code__.co_varnames:
    settings["fallback"] = False
with torch.no_grad():
    torch.onnx.export(model, examples[0], "model.onnx", dynamo=True, **settings)
"""
    + IN_RUNTIME,
    "torch-export": SHAPES
    + """\
with torch.no_grad():
    exported = torch.export.export(model, examples[0], dynamic_shapes=shapes).module()
    actual = [exported(*example) for example in examples]
""",
    "inductor": """\
compiled = torch.compile(model)
with torch.no_grad():
    actual = [compiled(*example) for example in examples]
""",
}
TAIL = "torch.testing.assert_close(actual, wanted, rtol=1e-3, atol=1e-3)\n"


def transformers_model(suite, item):
    """The expression that builds it, the model as the suite wraps it, and the inputs."""
    for way in (suite.every_size, suite.also_unset, suite.all_but_layers, suite.all_but_widths):
        with contextlib.suppress(Exception):
            network, examples = first_that_works([lambda way=way: suite.build(item, way)])
            settings = suite.small_settings(suite.transformers.CONFIG_MAPPING[item](), way)
            config = f"transformers.CONFIG_MAPPING[{item!r}](**{settings!r})"
            return f"transformers.AutoModel.from_config({config}).float()", network, examples
    raise SystemExit(f"{item} does not build here")


def timm_model(suite, item):
    network, examples = suite.built(item)
    return network.built_as, network, examples


def literal(tensor):
    if tensor.is_floating_point():
        return f"torch.randn({list(tensor.shape)})"
    return f"torch.tensor({tensor.tolist()})"


def script(library, item, route, described, weights):
    network, wrapped, examples = described
    names, positions, call = ["x"], [0], "x"
    if library == "transformers":
        names, positions = wrapped.names, wrapped.positions
        call = ", ".join(f"{name}={name}" for name in names)
    axes = []
    for one, other in zip(*examples, strict=True):
        axes.append([axis for axis in range(one.dim()) if one.shape[axis] != other.shape[axis]])
    lines = [f"    ({', '.join(map(literal, example))},)," for example in examples]
    values = {"item": item, "route": route, "library": library, "network": network}
    values |= {"weights": weights, "names": ", ".join(names), "name_list": names, "call": call}
    values |= {"positions": positions, "examples": "\n".join(lines), "axes": axes}
    text = HEAD.format(**values) + ROUTES[route] + TAIL
    return text if route.startswith("onnx") else text.replace("import onnxruntime\n", "")


def ending_of(text):
    """Its outcome and its last words. It runs in a child, which may crash."""
    Path("script.py").write_text(text)
    Path("ending.json").write_text('["crash", ""]')
    if not os.fork():
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        ending = ["pass", ""]
        try:
            runpy.run_path("script.py")
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            line = next(frame for frame in frames if frame.filename == "script.py").line
            outcome = "mismatch" if "assert_close" in frames[-1].name else "fail"
            # An error before the export is the script's own.
            if re.match(r"network =|wanted =", line):
                outcome = "blocked"
            ending = [outcome, "".join(traceback.format_exception(error))[-20000:]]
        Path("ending.json").write_text(json.dumps(ending))
        os._exit(0)
    os.wait()
    return json.loads(Path("ending.json").read_text())


def main():
    name, out = sys.argv[1:]
    suite, library = importlib.import_module(name), name.partition("_")[0]
    describe = timm_model if library == "timm" else transformers_model
    checks = json.load(sys.stdin)
    # What the first export imports and sets up is then there for every script.
    is_dynamo = any(route == "onnx-dynamo" for _, route, _ in checks)
    torch.onnx.export(torch.nn.ReLU().eval(), (torch.ones(2),), "model.onnx", dynamo=is_dynamo)
    torch.export.export(torch.nn.ReLU(), (torch.ones(2),))
    gc.freeze()
    with open(out, "a") as results:
        for item, route, outcome in checks:
            described = describe(suite, item)
            for weights in ("", WEIGHTS):
                text = script(library, item, route, described, weights)
                found, said = ending_of(text)
                if found == outcome:
                    break
            result = {"item": item, "route": route, "outcome": found, "said": said, "script": text}
            print(json.dumps(result), file=results, flush=True)


main()
