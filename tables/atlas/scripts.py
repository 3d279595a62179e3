"""`python scripts.py < ROWS.json`: write a script for each mismatch, and run it.

It runs in an environment with the rows' packages. A script uses nothing of compatrix or its
suites, and confirms its row by ending in an AssertionError. The results go to `results.json`.
"""

import json
import sys
import textwrap
import traceback
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent.parent / "smoke"))

TORCH_CHECK = """

def flat(result):
    return list(result) if isinstance(result, (list, tuple)) else [result]


def fresh():
    return next(inputs())


{body}
torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-4, equal_nan=True)
"""
ONNX_EXPORT = """\
expected = flat(model().eval()(*fresh()))
names = [f"x{{number}}" for number in range(len(fresh()))]
torch.onnx.export(model().eval(), fresh(), "model.onnx", input_names=names{exporter})
session = onnxruntime.InferenceSession("model.onnx", providers=["CPUExecutionProvider"])
feed = {{one.name: fresh()[names.index(one.name)].numpy() for one in session.get_inputs()}}
actual = []
for output in session.run(None, feed):
    actual += map(torch.from_numpy, flat(output))"""
TORCH_ROUTES = {
    "torch-export": """\
expected = flat(model().eval()(*fresh()))
actual = flat(torch.export.export(model().eval(), fresh()).module()(*fresh()))""",
    "inductor": """\
expected = flat(model().eval()(*fresh()))
actual = flat(torch.compile(model().eval())(*fresh()))""",
    "inductor-backward": """\
def gradients(function):
    tensors = [one.requires_grad_(one.is_floating_point()) for one in fresh()]
    outputs = flat(function(*(one.clone() for one in tensors)))
    torch.manual_seed(0)
    terms = [(one * torch.randn(one.shape)).sum() for one in outputs]
    sum(terms).backward()
    wanted = [one for one in tensors if one.requires_grad]
    return [torch.zeros_like(one) if one.grad is None else one.grad for one in wanted]


expected = gradients(model().eval())
actual = gradients(torch.compile(model().eval()))""",
}
NODE_TEST = """\
import importlib

import numpy as np
import onnx
import {runtime}
from onnx.backend.test.case import node

importlib.import_module("onnx.backend.test.case.node.{module}")
test = {{one.name: one for one in node._NodeTestCases}}["{name}"]
test.model.ir_version = {ir_version}
onnx.save(test.model, "model.onnx")


def array(value):
    is_proto = isinstance(value, onnx.TensorProto)
    return onnx.numpy_helper.to_array(value) if is_proto else np.asarray(value)


given, expected = test.data_sets[0]
feed = {{one.name: array(value) for one, value in zip(test.model.graph.input, given, strict=False)}}
{run}
for got, want in zip(actual, map(array, expected), strict=True):
    assert (got.shape, got.dtype.kind in "OU") == (want.shape, want.dtype.kind in "OU"), got.shape
    assert want.dtype.kind in "OU" or got.dtype == want.dtype, got.dtype
    if want.dtype.kind == "f":
        np.testing.assert_allclose(got, want, rtol=test.rtol, atol=test.atol)
    else:
        np.testing.assert_array_equal(got, want)
"""
SESSION = """\
options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.{level}
{name} = onnxruntime.InferenceSession("model.onnx", options).run(None, feed)"""
OPENVINO = """\
settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
compiled = openvino.Core().compile_model("model.onnx", "CPU", settings)
given = {port: feed[min(port.get_names() & feed.keys())] for port in compiled.inputs}
actual = compiled(given).to_tuple()"""
CHAIN = """\
import numpy as np
import onnx
import onnxruntime

GRAPH = \"""
{text}
\"""
onnx.save(onnx.parser.parse_model(GRAPH), "model.onnx")
values = np.random.RandomState(0).randint(-12, 13, {shape}){scale}
feed = {{"x": values.astype("{dtype}")}}

{unoptimised}

{optimised}

np.testing.assert_allclose(actual[0], expected[0], rtol=1e-3, atol=1e-4)
"""


def torch_script(sample: Any, route: str) -> str:
    import torch

    source = sample.source()
    if route in TORCH_ROUTES:
        return source + TORCH_CHECK.format(body=TORCH_ROUTES[route])
    exporter = f", dynamo={route == 'onnx-dynamo'}" if torch.__version__ >= "2.5" else ""
    body = ONNX_EXPORT.format(exporter=exporter)
    return f"import onnxruntime\n{source}{TORCH_CHECK.format(body=body)}"


def node_test_script(tests: Any, name: str, route: str) -> str:
    from onnx_operators import graph

    level = "ORT_ENABLE_ALL" if route == "ort-optimized" else "ORT_DISABLE_ALL"
    return NODE_TEST.format(
        runtime="openvino" if route == "openvino" else "onnxruntime",
        name=name,
        ir_version=graph(tests[name]).ir_version,
        module=tests.module_of[name],
        run=OPENVINO if route == "openvino" else SESSION.format(level=level, name="actual"),
    )


def chain_script(chain: Any) -> str:
    import onnx
    from onnx_patterns import graph

    dtype, shape, _ = chain
    lines = []
    for line in onnx.printer.to_text(onnx.shape_inference.infer_shapes(graph(chain))).splitlines():
        lines += textwrap.wrap(line.replace(",", ", "), 100, subsequent_indent=" " * 6)
    return CHAIN.format(
        text="\n".join(lines),
        shape=shape,
        scale="" if dtype == "int32" else " / 4",
        dtype=dtype,
        unoptimised=SESSION.format(level="ORT_DISABLE_ALL", name="expected"),
        optimised=SESSION.format(level="ORT_ENABLE_ALL", name="actual"),
    )


def scripts(suite: str, checks: list[list[str]]) -> list[str]:
    if suite == "torch_operators":
        from torch_operators import items

        samples = items()
        return [torch_script(samples[item], route) for item, route in checks]
    if suite == "onnx_operators":
        from _node_tests import GeneratedTests

        tests = GeneratedTests()
        return [node_test_script(tests, item, route) for item, route in checks]
    from onnx_patterns import items

    chains = items()
    return [chain_script(chains[item]) for item, _ in checks]


def outcome(script: str) -> dict[str, Any]:
    try:
        exec(script, {"__name__": "__main__"})
    except Exception as error:
        # torch's compiler has assertions of its own.
        frames = traceback.extract_tb(error.__traceback__)
        is_ours = len(frames) == 2 or "/testing/" in frames[-1].filename
        is_confirmed = isinstance(error, AssertionError) and is_ours
        return {"script": script, "confirmed": is_confirmed, "said": repr(error)[:400]}
    return {"script": script, "confirmed": False, "said": "the outputs agree"}


if __name__ == "__main__":
    # Importing openvino reports to its vendor, unless this package cannot be imported.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    request = json.load(sys.stdin)
    results = [outcome(script) for script in scripts(request["suite"], request["checks"])]
    Path("results.json").write_text(json.dumps(results))
