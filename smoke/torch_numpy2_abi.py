# /// script
# dependencies = ["numpy", "torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["core", "regression", "packaging"]
# link = "https://github.com/pytorch/pytorch/issues/132179"
# ///
"""Tensors convert to and from arrays.

A torch built against numpy 1 installs and imports beside numpy 2, and fails only at this point.
"""

import numpy as np
import torch

array = torch.arange(4).numpy()
np.testing.assert_array_equal(array, np.arange(4))
assert torch.from_numpy(array).tolist() == [0, 1, 2, 3]
