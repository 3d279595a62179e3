# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "conv", "dynamic"]
# ///
"""A causal, gated convolution over audio of several lengths, padded on one side only."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


def model() -> nn.Module:
    return nn.Sequential(
        nn.ConstantPad1d((4, 0), 0.0), nn.Conv1d(3, 8, 3, dilation=2), nn.GLU(dim=1)
    )


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for length in (12, 19):
        yield (torch.randn(2, 3, length),)
