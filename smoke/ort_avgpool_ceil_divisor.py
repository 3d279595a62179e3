# /// script
# dependencies = ["numpy", "onnx"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "pooling"]
# link = "https://github.com/microsoft/onnxruntime/issues/16203"
# # The report is about ONNX Runtime alone, and onnx's reference implementation errs alike.
# routes = ["ort-unoptimized", "ort-optimized"]
# ///
"""A `ceil_mode` window that overhangs the padding is averaged over what it covers.

ONNX Runtime divided by the whole kernel size, so the last value was too small.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from onnx import ModelProto, parser

GRAPH = """
<ir_version: 8, opset_import: ["" : 19]>
ort_avgpool_ceil_divisor (float[1, 1, 4] x) => (float[1, 1, 3] y)
{
    y = AveragePool<
        kernel_shape = [3], strides = [2], pads = [1, 1], ceil_mode = 1, count_include_pad = 1
    >(x)
}
"""


def graph() -> ModelProto:
    return parser.parse_model(GRAPH)


def inputs() -> Iterator[dict[str, np.ndarray]]:
    yield {"x": np.array([[[1, 2, 3, 4]]], np.float32)}


def expected() -> Iterator[dict[str, np.ndarray]]:
    # The windows are (0, 1, 2), (2, 3, 4) and (4, 0).
    yield {"y": np.array([[[1, 3, 2]]], np.float32)}
