# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "layout", "empty"]
# ///
"""A frame with no detections: an empty tensor goes through a layer, a join and a sum."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Join(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(4, 3)

    def forward(self, found: Tensor, known: Tensor) -> tuple[Tensor, ...]:
        projected = self.project(found)
        return torch.cat([known, projected]), projected.sum(dim=0) + known


def model() -> nn.Module:
    return Join()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield torch.randn(0, 4), torch.randn(2, 3)
