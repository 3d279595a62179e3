# /// script
# dependencies = ["numpy", "onnx"]
# [tool.compatrix]
# self-contained = true
# tags = ["core", "regression", "conv"]
# link = "https://github.com/pytorch/pytorch/issues/182651"
# ///
"""Dilated convolutions, summed and reshaped by an int64 initializer, compile after onnx2torch.

onnx2torch hands the target shape to `torch.Size` as a tensor. Eager mode accepts that, and
`torch.compile` stopped accepting it.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

RATES = (1, 6, 12, 18)
SIDE = 20


def graph() -> ModelProto:
    rng = np.random.RandomState(0)
    constants = {"target": np.array([1, 3, SIDE * SIDE], dtype=np.int64)}
    nodes = []
    for rate in RATES:
        constants[f"kernel{rate}"] = rng.uniform(-0.2, 0.2, (3, 2, 3, 3)).astype(np.float32)
        window = {"dilations": [rate] * 2, "pads": [rate] * 4}
        nodes.append(helper.make_node("Conv", ["x", f"kernel{rate}"], [f"rate{rate}"], **window))
    nodes += [
        helper.make_node("Add", ["rate1", "rate6"], ["near"]),
        helper.make_node("Add", ["rate12", "rate18"], ["far"]),
        helper.make_node("Add", ["near", "far"], ["pyramid"]),
        helper.make_node("Reshape", ["pyramid", "target"], ["y"]),
    ]
    body = helper.make_graph(
        nodes,
        "aspp_reshape",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 2, SIDE, SIDE])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 3, SIDE * SIDE])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


def inputs() -> Iterator[dict[str, np.ndarray]]:
    rng = np.random.RandomState(1)
    for _ in range(2):
        yield {"x": rng.randn(1, 2, SIDE, SIDE).astype(np.float32)}
