# /// script
# dependencies = ["numpy", "onnx"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "norm"]
# link = "https://github.com/onnx/onnx/issues/8203"
# # The report is about ONNX Runtime alone.
# routes = ["ort-unoptimized", "ort-optimized"]
# ///
"""A spelt-out RMS norm may be followed by a Mul that broadcasts it to a larger shape.

ONNX Runtime's optimiser takes the Mul for the norm's scale, which the fused kernel then rejects.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from onnx import ModelProto, parser

GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
rms_norm_broadcast_scale (float[3, 1] x) => (float[3, 2] y)
<float two = {2.0}, float epsilon = {0.00001}, float[2] scale = {0.5, 3.0}>
{
    squares = Pow(x, two)
    mean = ReduceMean<axes = [-1]>(squares)
    padded = Add(mean, epsilon)
    rms = Sqrt(padded)
    normed = Div(x, rms)
    y = Mul(normed, scale)
}
"""


def graph() -> ModelProto:
    return parser.parse_model(GRAPH)


def inputs() -> Iterator[dict[str, np.ndarray]]:
    rng = np.random.RandomState(0)
    yield {"x": rng.randn(3, 1).astype(np.float32)}
