# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "resize"]
# ///
"""Warping by a flow field, as optical flow does, with some samples outside the image."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional


class Warp(nn.Module):
    def forward(self, image: Tensor, grid: Tensor) -> Tensor:
        return functional.grid_sample(image, grid, align_corners=False)


def model() -> nn.Module:
    return Warp()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield torch.randn(2, 2, 5, 6), torch.rand(2, 4, 4, 2) * 2.4 - 1.2
