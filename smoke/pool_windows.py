# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "pooling"]
# ///
"""Max, average and adaptive pooling, which each treat the border in their own way."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional


class Pools(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return (
            functional.max_pool2d(x, 3, stride=2, ceil_mode=True),
            functional.avg_pool2d(x, 3, stride=2, padding=1, count_include_pad=False),
            functional.adaptive_avg_pool2d(x, (2, 4)),
        )


def model() -> nn.Module:
    return Pools()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield (torch.randn(2, 3, 8, 8),)
