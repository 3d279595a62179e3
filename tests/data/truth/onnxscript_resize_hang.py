# /// script
# dependencies = ["numpy", "onnx", "onnxscript"]
# [tool.compatrix]
# timeout = 60
# ///
"""The onnxscript optimiser seems to hang while constant-folding a Resize, because
onnx's reference Resize is extremely slow on a large output (onnxscript#2859)."""

import numpy as np
import onnxscript.optimizer
from onnx import TensorProto, helper, numpy_helper

out_shape = [1, 8, 256, 256]
constants = {
    "grid": np.random.RandomState(0).rand(1, 8, 16, 16).astype(np.float32),
    "sizes": np.array(out_shape, dtype=np.int64),
}
graph = helper.make_graph(
    [
        helper.make_node("Resize", ["grid", "", "", "sizes"], ["large"], mode="cubic"),
        helper.make_node("Add", ["x", "large"], ["y"]),
    ],
    "position_embedding",
    [helper.make_tensor_value_info("x", TensorProto.FLOAT, out_shape)],
    [helper.make_tensor_value_info("y", TensorProto.FLOAT, out_shape)],
    [numpy_helper.from_array(value, name) for name, value in constants.items()],
)
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
optimised = onnxscript.optimizer.optimize(model)
assert optimised.graph.node[-1].op_type == "Add"
