# /// script
# dependencies = ["numpy", "torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "packaging"]
# link = "https://github.com/MIC-DKFZ/nnUNet/issues/2681"
# ///
"""A checkpoint that holds a numpy scalar loads with `torch.load`'s defaults.

torch 2.6 made `weights_only` the default on purpose, for safety. Training code that saves a metric
from numpy beside its weights stopped resuming.
"""

import io

import numpy as np
import torch

stream = io.BytesIO()
torch.save({"weight": torch.ones(2), "best_loss": np.float64(0.25)}, stream)
stream.seek(0)
assert torch.load(stream)["best_loss"] == 0.25
