# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["core", "ops", "conv"]
# ///
"""A residual block, whose batch norm the exporters and runtimes fold into its convolution."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        norm = nn.BatchNorm2d(8)
        # A new batch norm is nearly the identity, which would hide a wrong fold.
        for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
            nn.init.uniform_(values, 0.5, 1.5)
        self.body = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1), norm, nn.ReLU())

    def forward(self, x: Tensor) -> Tensor:
        return nn.functional.max_pool2d(x + self.body(x), 2)


def model() -> nn.Module:
    return Block()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield (torch.randn(2, 8, 16, 16),)
