# /// script
# dependencies = ["numpy==1.26.4", "onnx==1.24.0", "onnxruntime==1.16.3"]
# ///
# fmt: off
"""ReduceSum on ort-unoptimized: this ends in an AssertionError while the fault is there."""

import importlib

import numpy as np
import onnx
import onnxruntime
from onnx.backend.test.case import node

importlib.import_module("onnx.backend.test.case.node.reducesum")
test = {one.name: one for one in node._NodeTestCases}["test_reduce_sum_empty_set"]
test.model.ir_version = 7
onnx.save(test.model, "model.onnx")


def array(value):
    is_proto = isinstance(value, onnx.TensorProto)
    return onnx.numpy_helper.to_array(value) if is_proto else np.asarray(value)


given, expected = test.data_sets[0]
feed = {one.name: array(value) for one, value in zip(test.model.graph.input, given, strict=False)}
options = onnxruntime.SessionOptions()
options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
actual = onnxruntime.InferenceSession("model.onnx", options).run(None, feed)
for got, want in zip(actual, map(array, expected), strict=True):
    assert (got.shape, got.dtype.kind in "OU") == (want.shape, want.dtype.kind in "OU"), got.shape
    assert want.dtype.kind in "OU" or got.dtype == want.dtype, got.dtype
    if want.dtype.kind == "f":
        np.testing.assert_allclose(got, want, rtol=test.rtol, atol=test.atol)
    else:
        np.testing.assert_array_equal(got, want)
