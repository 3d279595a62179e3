# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "attention", "dynamic"]
# link = "https://github.com/pytorch/pytorch/issues/128610"
# ///
"""torch's own transformer encoder layer, exported at one sequence length, runs at another.

The TorchScript exporter bakes the traced length into the attention's reshapes, so the file exports
without complaint and fails on the first input of another length.
"""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


def model() -> nn.Module:
    # Exported bare, the layer fails earlier: its `is_causal` default is traced as a tensor.
    return nn.Sequential(nn.TransformerEncoderLayer(16, nhead=2, dim_feedforward=32))


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for length in (5, 9):
        yield (torch.randn(length, 3, 16),)
