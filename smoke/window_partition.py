# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "layout"]
# ///
"""Swin's shifted windows: a roll and a six-dimensional permute, all of it index arithmetic."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Windows(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        shifted = torch.roll(x, shifts=(-1, -1), dims=(1, 2))
        return shifted.view(2, 2, 2, 3, 2, 3).permute(0, 1, 3, 2, 4, 5).reshape(-1, 4, 3)


def model() -> nn.Module:
    return Windows()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield (torch.randn(2, 4, 6, 3),)
