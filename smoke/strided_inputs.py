# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "layout"]
# ///
"""Inputs that are transposed, sliced with a step and expanded, so that none is contiguous."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Combine(nn.Module):
    def forward(self, transposed: Tensor, stepped: Tensor, expanded: Tensor) -> Tensor:
        return (transposed * stepped + expanded).reshape(-1)


def model() -> nn.Module:
    return Combine()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield torch.randn(6, 4).t(), torch.randn(4, 12)[:, ::2], torch.randn(1, 6).expand(4, 6)
