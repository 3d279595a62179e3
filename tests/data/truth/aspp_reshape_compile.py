"""torch.compile crashes on an onnx2torch-converted Conv + Add + Reshape whose target
shape is an int64 initializer, while eager works (pytorch#182651)."""

import numpy as np
import onnx2torch
import torch
from onnx import TensorProto, helper, numpy_helper

rng = np.random.RandomState(0)
constants = {
    "near_kernel": rng.randn(3, 2, 3, 3).astype(np.float32),
    "far_kernel": rng.randn(3, 2, 3, 3).astype(np.float32),
    "target": np.array([1, 3, 36], dtype=np.int64),
}
graph = helper.make_graph(
    [
        helper.make_node("Conv", ["x", "near_kernel"], ["near"], pads=[1] * 4),
        helper.make_node("Conv", ["x", "far_kernel"], ["far"], pads=[2] * 4, dilations=[2, 2]),
        helper.make_node("Add", ["near", "far"], ["both"]),
        helper.make_node("Reshape", ["both", "target"], ["y"]),
    ],
    "two_branches",
    [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 2, 6, 6])],
    [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 3, 36])],
    [numpy_helper.from_array(value, name) for name, value in constants.items()],
)
model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
module = onnx2torch.convert(model).eval()

x = torch.from_numpy(rng.randn(1, 2, 6, 6).astype(np.float32))
with torch.no_grad():
    want = module(x)
    got = torch.compile(module)(x)
torch.testing.assert_close(got, want, atol=1e-4, rtol=1e-4)
