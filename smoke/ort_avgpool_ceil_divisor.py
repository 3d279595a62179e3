# /// script
# dependencies = ["numpy", "onnx", "onnxruntime"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "pooling"]
# link = "https://github.com/microsoft/onnxruntime/issues/16203"
# ///
"""A `ceil_mode` window that overhangs the padding is averaged over what it covers.

ONNX Runtime divided by the whole kernel size, so the last value was too small.
"""

import numpy as np
import onnxruntime as ort
from onnx import parser

GRAPH = """
<ir_version: 8, opset_import: ["" : 19]>
ort_avgpool_ceil_divisor (float[1, 1, 4] x) => (float[1, 1, 3] y)
{
    y = AveragePool<
        kernel_shape = [3], strides = [2], pads = [1, 1], ceil_mode = 1, count_include_pad = 1
    >(x)
}
"""

serialized = parser.parse_model(GRAPH).SerializeToString()
session = ort.InferenceSession(serialized, providers=["CPUExecutionProvider"])
got = session.run(None, {"x": np.array([[[1, 2, 3, 4]]], dtype=np.float32)})[0].ravel()
# The windows are (0, 1, 2), (2, 3, 4) and (4, 0).
assert np.allclose(got, [1, 3, 2]), f"the means are {got}, not [1, 3, 2]"
