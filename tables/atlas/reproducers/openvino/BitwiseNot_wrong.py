# /// script
# dependencies = ["numpy==1.26.4", "onnx==1.14.1", "openvino==2024.6.0"]
# ///
# fmt: off
"""BitwiseNot on openvino: this ends in an AssertionError while the fault is there."""

import importlib

import numpy as np
import onnx
import openvino
from onnx.backend.test.case import node

importlib.import_module("onnx.backend.test.case.node.bitwisenot")
test = {one.name: one for one in node._NodeTestCases}["test_bitwise_not_3d"]
test.model.ir_version = 8
onnx.save(test.model, "model.onnx")


def array(value):
    is_proto = isinstance(value, onnx.TensorProto)
    return onnx.numpy_helper.to_array(value) if is_proto else np.asarray(value)


given, expected = test.data_sets[0]
feed = {one.name: array(value) for one, value in zip(test.model.graph.input, given, strict=False)}
settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
compiled = openvino.Core().compile_model("model.onnx", "CPU", settings)
given = {port: feed[min(port.get_names() & feed.keys())] for port in compiled.inputs}
actual = compiled(given).to_tuple()
for got, want in zip(actual, map(array, expected), strict=True):
    assert (got.shape, got.dtype.kind in "OU") == (want.shape, want.dtype.kind in "OU"), got.shape
    assert want.dtype.kind in "OU" or got.dtype == want.dtype, got.dtype
    if want.dtype.kind == "f":
        np.testing.assert_allclose(got, want, rtol=test.rtol, atol=test.atol)
    else:
        np.testing.assert_array_equal(got, want)
