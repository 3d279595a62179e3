# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "norm", "linear", "dynamic"]
# ///
"""A Llama-style feed-forward block, whose spelt-out RMS norm and SiLU optimisers fuse."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional


class FeedForward(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.rand(16) + 0.5)
        self.up = nn.Linear(16, 64, bias=False)
        self.down = nn.Linear(32, 16, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        normed = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6) * self.scale
        gate, value = self.up(normed).chunk(2, dim=-1)
        return x + self.down(functional.silu(gate) * value)


def model() -> nn.Module:
    return FeedForward()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for length in (5, 9):
        yield (torch.randn(2, length, 16),)
