# /// script
# dependencies = ["numpy", "onnx", "onnxruntime"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "packaging"]
# link = "https://github.com/microsoft/onnxruntime/issues/21063"
# ///
"""ONNX Runtime imports and exchanges arrays with the installed numpy.

Releases built against numpy 1 declared no upper bound, so they install beside numpy 2 and fail.
"""

import numpy as np
import onnxruntime as ort
from onnx import parser

GRAPH = """
<ir_version: 8, opset_import: ["" : 13]>
ort_numpy2_abi (float[3] x) => (float[3] y)
{
    y = Abs(x)
}
"""

serialized = parser.parse_model(GRAPH).SerializeToString()
session = ort.InferenceSession(serialized, providers=["CPUExecutionProvider"])
x = np.array([1, -2, 3], dtype=np.float32)
np.testing.assert_array_equal(session.run(None, {"x": x})[0], np.abs(x))
