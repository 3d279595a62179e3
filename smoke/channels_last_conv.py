# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "layout", "conv"]
# ///
"""A convolution on channels-last images, then a flatten that must restore the logical order."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


def model() -> nn.Module:
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(48, 5))


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield (torch.randn(2, 3, 5, 6).contiguous(memory_format=torch.channels_last),)
