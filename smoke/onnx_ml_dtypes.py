# /// script
# dependencies = ["numpy", "onnx"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "packaging"]
# link = "https://github.com/onnx/onnx/issues/7249"
# ///
"""onnx imports with the ml_dtypes that its pins allow, and converts an array both ways.

onnx 1.19.0 declared no lower bound on ml_dtypes, yet read a 4-bit float type from it on import.
"""

import numpy as np
from onnx import numpy_helper

array = np.arange(6, dtype=np.float16).reshape(2, 3)
np.testing.assert_array_equal(numpy_helper.to_array(numpy_helper.from_array(array)), array)
