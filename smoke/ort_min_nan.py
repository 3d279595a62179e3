# /// script
# dependencies = ["numpy", "onnx"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "arithmetic"]
# link = "https://github.com/microsoft/onnxruntime/issues/21455"
# # The report is about ONNX Runtime alone.
# routes = ["ort-unoptimized", "ort-optimized"]
# ///
"""Min passes a NaN on when its other operand has one element.

ONNX Runtime's CPU kernel returned the other operand, so an exported `clip` hid NaNs.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from onnx import ModelProto, parser

GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
ort_min_nan (float[3, 1] x, float[1] bound) => (float[3, 1] y)
{
    y = Min(x, bound)
}
"""


def graph() -> ModelProto:
    return parser.parse_model(GRAPH)


def inputs() -> Iterator[dict[str, np.ndarray]]:
    yield {"x": np.array([[1], [np.nan], [7]], np.float32), "bound": np.array([5], np.float32)}


def expected() -> Iterator[dict[str, np.ndarray]]:
    yield {"y": np.array([[1], [np.nan], [5]], np.float32)}
