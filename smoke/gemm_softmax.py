# /// script
# dependencies = ["numpy", "onnx"]
# [tool.compatrix]
# self-contained = true
# tags = ["core", "ops", "linear"]
# ///
"""A linear classifier as a bare graph: the healthy control for the graph routes."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper


def graph() -> ModelProto:
    rng = np.random.RandomState(0)
    constants = {
        "weight": rng.randn(4, 8).astype(np.float32),
        "bias": rng.randn(4).astype(np.float32),
    }
    body = helper.make_graph(
        [
            helper.make_node("Gemm", ["x", "weight", "bias"], ["logits"], transB=1),
            helper.make_node("Softmax", ["logits"], ["y"], axis=1),
        ],
        "gemm_softmax",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [3, 8])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [3, 4])],
        [numpy_helper.from_array(value, name) for name, value in constants.items()],
    )
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


def inputs() -> Iterator[dict[str, np.ndarray]]:
    rng = np.random.RandomState(1)
    for _ in range(2):
        yield {"x": rng.randn(3, 8).astype(np.float32)}
