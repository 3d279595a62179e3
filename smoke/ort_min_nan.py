# /// script
# dependencies = ["numpy", "onnx", "onnxruntime"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "arithmetic"]
# link = "https://github.com/microsoft/onnxruntime/issues/21455"
# ///
"""Min passes a NaN on when its other operand has one element.

ONNX Runtime's CPU kernel returned the other operand, so an exported `clip` hid NaNs.
"""

import numpy as np
import onnxruntime as ort
from onnx import parser

GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
ort_min_nan (float[3, 1] x, float[1] bound) => (float[3, 1] y)
{
    y = Min(x, bound)
}
"""

serialized = parser.parse_model(GRAPH).SerializeToString()
session = ort.InferenceSession(serialized, providers=["CPUExecutionProvider"])
x = np.array([[1], [np.nan], [7]], dtype=np.float32)
bound = np.array([5], dtype=np.float32)
got = session.run(None, {"x": x, "bound": bound})[0]
assert np.array_equal(got, np.minimum(x, bound), equal_nan=True), f"Min gave {got.ravel()}"
