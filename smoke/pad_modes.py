# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "conv"]
# ///
"""Reflected, replicated and circular padding, which exporters map to modes or to slices."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional


class Pad(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        modes = ("reflect", "replicate", "circular")
        return tuple(functional.pad(x, (1, 2, 2, 1), mode=mode) for mode in modes)


def model() -> nn.Module:
    return Pad()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield (torch.randn(2, 2, 4, 5),)
