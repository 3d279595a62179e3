# /// script
# dependencies = ["numpy", "onnx"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "conv", "pooling"]
# ///
"""A small image classifier as a bare graph, with layers that ONNX Runtime fuses."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper


def graph() -> ModelProto:
    rng = np.random.RandomState(0)
    constants = {
        "kernel": rng.uniform(-0.3, 0.3, (16, 3, 3, 3)),
        **{name: rng.uniform(0.5, 1.5, 16) for name in ("scale", "shift", "mean", "variance")},
    }
    body = helper.make_graph(
        [
            helper.make_node("Conv", ["x", "kernel"], ["features"], pads=[1] * 4),
            helper.make_node(
                "BatchNormalization", ["features", "scale", "shift", "mean", "variance"], ["normed"]
            ),
            helper.make_node("Relu", ["normed"], ["active"]),
            helper.make_node("MaxPool", ["active"], ["small"], kernel_shape=[2, 2], strides=[2, 2]),
            helper.make_node("GlobalAveragePool", ["small"], ["pooled"]),
            helper.make_node("Flatten", ["pooled"], ["y"]),
        ],
        "conv_pool_classifier",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [2, 3, 8, 8])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [2, 16])],
        [
            numpy_helper.from_array(value.astype(np.float32), name)
            for name, value in constants.items()
        ],
    )
    return helper.make_model(body, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


def inputs() -> Iterator[dict[str, np.ndarray]]:
    yield {"x": np.random.RandomState(1).randn(2, 3, 8, 8).astype(np.float32)}
