# /// script
# dependencies = ["numpy", "onnx"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "quantization"]
# # onnx2torch has no converter for the quantisation operators.
# routes = ["ort-unoptimized", "ort-optimized"]
# ///
"""A quantise-dequantise product, which ONNX Runtime's optimiser replaces with an integer kernel."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from onnx import ModelProto, parser

GRAPH = """
<ir_version: 8, opset_import: ["" : 13]>
qdq_matmul (float[4, 2] x) => (float[4, 3] y)
<
    float step = {0.25}, uint8 zero = {128},
    uint8[2, 3] stored = {120, 132, 140, 136, 124, 128}
>
{
    x_stored = QuantizeLinear(x, step, zero)
    x_rounded = DequantizeLinear(x_stored, step, zero)
    weight = DequantizeLinear(stored, step, zero)
    product = MatMul(x_rounded, weight)
    y_stored = QuantizeLinear(product, step, zero)
    y = DequantizeLinear(y_stored, step, zero)
}
"""


def graph() -> ModelProto:
    return parser.parse_model(GRAPH)


def inputs() -> Iterator[dict[str, np.ndarray]]:
    # The weights are whole numbers, so every product is a whole step and none is a rounding tie.
    yield {"x": np.random.RandomState(0).uniform(-4, 4, (4, 2)).astype(np.float32)}
