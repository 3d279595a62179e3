# /// script
# dependencies = ["numpy", "onnx"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "cast"]
# link = "https://github.com/microsoft/onnxruntime/issues/28089"
# # The report is about ONNX Runtime alone.
# routes = ["ort-unoptimized", "ort-optimized"]
# ///
"""Casting a float to an integer and then to bool truncates first.

ONNX Runtime dropped the first Cast, so 0.5 became true. It did so with optimisation off as well,
which is why the expected values are written out here.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from onnx import ModelProto, parser

GRAPH = """
<ir_version: 8, opset_import: ["" : 13]>
ort_cast_int_bool (float[5] x) => (bool[5] y)
{
    whole = Cast<to = 6>(x)
    y = Cast<to = 9>(whole)
}
"""


def graph() -> ModelProto:
    return parser.parse_model(GRAPH)


def inputs() -> Iterator[dict[str, np.ndarray]]:
    yield {"x": np.array([-1.5, -0.5, 0, 0.5, 1.5], np.float32)}


def expected() -> Iterator[dict[str, np.ndarray]]:
    yield {"y": np.array([True, False, False, False, True])}
