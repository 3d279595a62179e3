# /// script
# dependencies = ["numpy", "onnx", "onnxruntime", "onnxscript"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "linear", "norm"]
# link = "https://github.com/microsoft/onnxscript/pull/3027"
# ///
"""The onnxscript optimiser honours a Gemm's `beta` when it folds a batch norm into it.

The fold took `beta` to be 1, so any other value gave a silently wrong bias.
"""

import numpy as np
import onnxruntime as ort
import onnxscript.optimizer
from onnx import ModelProto, parser

GRAPH = """
<ir_version: 8, opset_import: ["" : 18]>
onnxscript_gemm_beta (float[3, 2] x) => (float[3, 2] y)
<
    float[2, 2] weight = {1.0, 2.0, -1.0, 0.5}, float[2] bias = {1.0, -2.0},
    float[2] scale = {2.0, 0.5}, float[2] shift = {3.0, -1.0},
    float[2] mean = {0.25, 0.75}, float[2] variance = {1.5, 4.0}
>
{
    linear = Gemm<beta = 2.0>(x, weight, bias)
    y = BatchNormalization(linear, scale, shift, mean, variance)
}
"""


def run(proto: ModelProto) -> np.ndarray:
    session = ort.InferenceSession(proto.SerializeToString(), providers=["CPUExecutionProvider"])
    return session.run(None, {"x": np.arange(6, dtype=np.float32).reshape(3, 2)})[0]


want = run(parser.parse_model(GRAPH))
got = run(onnxscript.optimizer.optimize(parser.parse_model(GRAPH)))
error = np.abs(got - want).max()
assert error < 1e-4, f"the optimised graph differs from the original by {error:.3g}"
