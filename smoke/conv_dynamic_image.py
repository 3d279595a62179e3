# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "conv", "dynamic"]
# ///
"""Strided convolutions at other batch and image sizes, whose output sizes are floor divisions."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


def model() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 4, 3, stride=2, padding=1),
        nn.SiLU(),
        nn.Conv2d(4, 4, 3, stride=2, padding=1),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
    )


def inputs() -> Iterator[tuple[Tensor, ...]]:
    yield (torch.randn(2, 3, 16, 20),)
    yield (torch.randn(3, 3, 21, 14),)
