# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "resize", "dynamic"]
# ///
"""A U-Net step that resizes to its skip connection, so the size is known only at run time."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional


class Merge(nn.Module):
    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        grown = functional.interpolate(coarse, size=fine.shape[2:], mode="bilinear")
        return torch.cat([grown, fine], dim=1)


def model() -> nn.Module:
    return Merge()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    yield torch.randn(2, 2, 4, 5), torch.randn(2, 3, 9, 11)
    yield torch.randn(2, 2, 6, 7), torch.randn(2, 3, 13, 15)
