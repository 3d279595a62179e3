# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["core", "ops", "attention", "dynamic"]
# ///
"""Self-attention with layer norm: the healthy control for a dynamic sequence length."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(32)
        self.qkv = nn.Linear(32, 96)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = self.qkv(self.norm(x)).chunk(3, dim=-1)
        return x + torch.softmax(q @ k.transpose(1, 2) / 32**0.5, dim=-1) @ v


def model() -> nn.Module:
    return Attention()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for length in (10, 17):
        yield (torch.randn(2, length, 32),)
