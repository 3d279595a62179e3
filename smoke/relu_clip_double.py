# /// script
# dependencies = ["numpy", "onnx"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "activation"]
# link = "https://github.com/microsoft/onnxruntime/issues/11836"
# # The report is about ONNX Runtime alone.
# routes = ["ort-unoptimized", "ort-optimized"]
# ///
"""Relu followed by Clip loads in float64.

ONNX Runtime runs each of them in that type, but the rule that fuses the pair rejects it.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from onnx import ModelProto, parser

GRAPH = """
<ir_version: 8, opset_import: ["" : 14]>
relu_clip_double (double[5] x) => (double[5] y)
<double low = {-1.0}, double high = {1.0}>
{
    positive = Relu(x)
    y = Clip(positive, low, high)
}
"""


def graph() -> ModelProto:
    return parser.parse_model(GRAPH)


def inputs() -> Iterator[dict[str, np.ndarray]]:
    yield {"x": np.linspace(-2, 2, 5)}
