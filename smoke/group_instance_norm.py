# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "norm"]
# ///
"""Group and instance norm, which exporters build from each other with reshapes between."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Norms(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.group = nn.GroupNorm(2, 6)
        self.instance = nn.InstanceNorm2d(6, affine=True)
        # The initial scale of 1 and shift of 0 would hide a misplaced one.
        for values in self.parameters():
            nn.init.uniform_(values, 0.5, 1.5)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return self.group(x), self.instance(x)


def model() -> nn.Module:
    return Norms()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield (torch.randn(2, 6, 5, 5),)
