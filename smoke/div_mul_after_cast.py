# /// script
# dependencies = ["numpy", "onnx"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "arithmetic"]
# link = "https://github.com/microsoft/onnxruntime/issues/32416"
# # The report is about ONNX Runtime alone.
# routes = ["ort-unoptimized", "ort-optimized"]
# ///
"""A product with a reciprocal loads when its other factor comes from a redundant Cast.

ONNX Runtime's optimiser rewrites (1 / a) * b as b / a and loses the edge to b. Removing the Cast
then leaves a graph that names a missing value.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from onnx import ModelProto, parser

GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
div_mul_after_cast (float[4] x) => (float[4] y)
<float one = {1.0}, float divisor = {1.0}>
{
    same = Cast<to = 1>(x)
    reciprocal = Div(one, divisor)
    y = Mul(same, reciprocal)
}
"""


def graph() -> ModelProto:
    return parser.parse_model(GRAPH)


def inputs() -> Iterator[dict[str, np.ndarray]]:
    rng = np.random.RandomState(0)
    yield {"x": rng.randn(4).astype(np.float32)}
