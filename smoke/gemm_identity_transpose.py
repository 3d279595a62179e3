# /// script
# dependencies = ["numpy", "onnx"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "linear"]
# link = "https://github.com/microsoft/onnxruntime/issues/32228"
# # The report is about ONNX Runtime alone.
# routes = ["ort-unoptimized", "ort-optimized"]
# ///
"""A Transpose that keeps the order of the axes does not transpose the Gemm that follows.

ONNX Runtime's optimiser folded it into `transA` without reading `perm`. With a square operand the
shapes still fit, so the result was silently wrong.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from onnx import ModelProto, parser

GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
gemm_identity_transpose (float[3, 3] a, float[3, 2] b, float[2] c) => (float[3, 2] y)
{
    same = Transpose<perm = [0, 1]>(a)
    product = MatMul(same, b)
    y = Add(product, c)
}
"""


def graph() -> ModelProto:
    return parser.parse_model(GRAPH)


def inputs() -> Iterator[dict[str, np.ndarray]]:
    rng = np.random.RandomState(0)
    yield {
        "a": rng.randn(3, 3).astype(np.float32),
        "b": rng.randn(3, 2).astype(np.float32),
        "c": rng.randn(2).astype(np.float32),
    }
