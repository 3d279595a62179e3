# /// script
# dependencies = ["numpy", "onnx", "onnxruntime"]
# [tool.compatrix]
# self-contained = true
# tags = ["core", "regression", "packaging"]
# link = "https://github.com/microsoft/onnxruntime/issues/20559"
# ///
"""ONNX Runtime loads a model that onnx wrote with its default IR version.

onnx stamps its newest IR version on a model at any opset, and an older runtime refuses the file.
"""

import numpy as np
import onnxruntime as ort
from onnx import TensorProto, helper

body = helper.make_graph(
    [helper.make_node("Neg", ["x"], ["y"])],
    "negate",
    [helper.make_tensor_value_info("x", TensorProto.FLOAT, [3])],
    [helper.make_tensor_value_info("y", TensorProto.FLOAT, [3])],
)
proto = helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)])
session = ort.InferenceSession(proto.SerializeToString(), providers=["CPUExecutionProvider"])
x = np.array([1, -2, 3], dtype=np.float32)
np.testing.assert_array_equal(session.run(None, {"x": x})[0], -x)
