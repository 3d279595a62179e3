# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "conv"]
# ///
"""A MobileNet-style block: grouped, strided and dilated convolutions each take their own kernel."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


def model() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(4, 8, 1),
        nn.Hardswish(),
        nn.Conv2d(8, 8, 3, stride=2, padding=1, groups=8),
        nn.ReLU6(),
        nn.Conv2d(8, 4, 3, padding=2, dilation=2, groups=2),
    )


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield (torch.randn(2, 4, 9, 9),)
