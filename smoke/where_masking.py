# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "control-flow"]
# ///
"""Branching by `where` and `masked_fill`, which must not let the NaNs of the other side through."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Guarded(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        positive = x > 0
        logs = torch.where(positive, x.log(), torch.zeros_like(x))
        return logs, x.masked_fill(~positive, float("-inf")).exp(), positive.any(dim=1)


def model() -> nn.Module:
    return Guarded()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield (torch.randn(4, 6),)
