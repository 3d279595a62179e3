# /// script
# dependencies = ["numpy", "onnx", "onnxscript"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "resize"]
# link = "https://github.com/microsoft/onnxscript/issues/2859"
# timeout = 60
# ///
"""The onnxscript optimiser finishes on a graph that enlarges a constant.

It folds the Resize with onnx's reference kernel, which was so slow that the export seemed to hang.
"""

import numpy as np
import onnxscript.optimizer
from onnx import TensorProto, helper, numpy_helper

SHAPE = [1, 8, 256, 256]

constants = {
    "grid": np.random.RandomState(0).rand(1, 8, 16, 16).astype(np.float32),
    "sizes": np.array(SHAPE, dtype=np.int64),
}
body = helper.make_graph(
    [
        helper.make_node("Resize", ["grid", "", "", "sizes"], ["large"], mode="cubic"),
        helper.make_node("Add", ["x", "large"], ["y"]),
    ],
    "position_embedding",
    [helper.make_tensor_value_info("x", TensorProto.FLOAT, SHAPE)],
    [helper.make_tensor_value_info("y", TensorProto.FLOAT, SHAPE)],
    [numpy_helper.from_array(value, name) for name, value in constants.items()],
)
proto = helper.make_model(body, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
assert onnxscript.optimizer.optimize(proto).graph.node[-1].op_type == "Add"
