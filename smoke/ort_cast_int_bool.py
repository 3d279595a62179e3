# /// script
# dependencies = ["numpy", "onnx", "onnxruntime"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "cast"]
# link = "https://github.com/microsoft/onnxruntime/issues/28089"
# ///
"""Casting a float to an integer and then to bool truncates first.

ONNX Runtime dropped the first Cast, so 0.5 became true. It did so with optimisation off as well,
which is why the expected values are written out here.
"""

import numpy as np
import onnxruntime as ort
from onnx import parser

GRAPH = """
<ir_version: 8, opset_import: ["" : 13]>
ort_cast_int_bool (float[5] x) => (bool[5] y)
{
    whole = Cast<to = 6>(x)
    y = Cast<to = 9>(whole)
}
"""

serialized = parser.parse_model(GRAPH).SerializeToString()
session = ort.InferenceSession(serialized, providers=["CPUExecutionProvider"])
x = np.array([-1.5, -0.5, 0, 0.5, 1.5], dtype=np.float32)
got = session.run(None, {"x": x})[0].tolist()
assert got == [True, False, False, False, True], f"{x.tolist()} became {got}"
