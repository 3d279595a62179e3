# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "conv", "norm"]
# link = "https://github.com/pytorch/pytorch/issues/166797"
# ///
"""Two convolutions of one tensor each keep their own bias when their batch norms are folded.

The dynamo exporter's optimiser named the new bias after the shared input, so one overwrote the
other. A ResNet's downsampling blocks have this shape.
"""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


def branch(kernel: int) -> nn.Module:
    norm = nn.BatchNorm2d(4)
    # A new batch norm folds to a zero bias, which would hide the mix-up.
    for values in (norm.weight, norm.bias, norm.running_mean, norm.running_var):
        nn.init.uniform_(values, 0.5, 1.5)
    return nn.Sequential(nn.Conv2d(3, 4, kernel, padding=kernel // 2, bias=False), norm)


class Downsample(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.main = branch(3)
        self.shortcut = branch(1)

    def forward(self, x: Tensor) -> Tensor:
        x = x.relu()
        return self.main(x).relu() + self.shortcut(x)


def model() -> nn.Module:
    return Downsample()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    yield (torch.randn(2, 3, 6, 6),)
