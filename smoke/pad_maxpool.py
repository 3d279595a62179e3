# /// script
# dependencies = ["numpy", "onnx"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "pooling"]
# link = "https://github.com/microsoft/onnxruntime/issues/24737"
# # The report is about ONNX Runtime alone.
# routes = ["ort-unoptimized", "ort-optimized"]
# ///
"""Zeros added by Pad still win over negative values in the MaxPool that follows.

ONNX Runtime's optimiser moved the padding into the pool, where it counts as minus infinity.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from onnx import ModelProto, parser

GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
pad_maxpool (float[1, 2, 4, 4] x) => (float[1, 2, 4, 4] y)
<int64[8] margins = {0, 0, 1, 1, 0, 0, 1, 1}>
{
    padded = Pad(x, margins)
    y = MaxPool<kernel_shape = [3, 3]>(padded)
}
"""


def graph() -> ModelProto:
    return parser.parse_model(GRAPH)


def inputs() -> Iterator[dict[str, np.ndarray]]:
    yield {"x": np.random.RandomState(0).uniform(-2, -1, (1, 2, 4, 4)).astype(np.float32)}
