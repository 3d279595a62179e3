"""onnx stamps its own newest IR version on a model even at opset 17, and an older
onnxruntime refuses to load it (onnxruntime#20559)."""

import numpy as np
import onnxruntime as ort
from onnx import TensorProto, helper

graph = helper.make_graph(
    [helper.make_node("Neg", ["x"], ["y"])],
    "negate",
    [helper.make_tensor_value_info("x", TensorProto.FLOAT, [3])],
    [helper.make_tensor_value_info("y", TensorProto.FLOAT, [3])],
)
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
session = ort.InferenceSession(model.SerializeToString(), providers=["CPUExecutionProvider"])
x = np.array([1, -2, 3], dtype=np.float32)
np.testing.assert_array_equal(session.run(None, {"x": x})[0], -x)
