# /// script
# dependencies = ["numpy", "onnx"]
# [tool.compatrix]
# self-contained = true
# tags = ["core", "regression", "pooling"]
# link = "https://github.com/microsoft/onnxruntime/issues/22177"
# # The report is about ONNX Runtime alone.
# routes = ["ort-unoptimized", "ort-optimized"]
# ///
"""Zeros added by Pad still count in the mean of the AveragePool that follows.

ONNX Runtime's optimiser folded the Pad into the pool and left the zeros out, so every border
value was silently wrong.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper


def graph() -> ModelProto:
    body = helper.make_graph(
        [
            helper.make_node("Pad", ["x", "margins"], ["padded"], mode="constant"),
            helper.make_node("AveragePool", ["padded"], ["y"], kernel_shape=[3, 3], pads=[0] * 4),
        ],
        "pad_avgpool",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 2, 5, 5])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 2, 5, 5])],
        [numpy_helper.from_array(np.array([0, 0, 1, 1] * 2, dtype=np.int64), "margins")],
    )
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def inputs() -> Iterator[dict[str, np.ndarray]]:
    yield {"x": np.random.RandomState(0).uniform(1, 2, (1, 2, 5, 5)).astype(np.float32)}
