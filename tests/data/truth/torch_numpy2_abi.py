"""A torch built against numpy 1 imports under numpy 2, but cannot convert tensors
to or from arrays (pytorch#132179)."""

import numpy as np
import torch

array = torch.arange(4).numpy()
np.testing.assert_array_equal(array, np.arange(4))
assert torch.from_numpy(array).tolist() == [0, 1, 2, 3]
