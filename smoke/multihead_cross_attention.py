# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "attention"]
# ///
"""`nn.MultiheadAttention` over a padded memory, as in a DETR or translation decoder."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class CrossAttention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attention = nn.MultiheadAttention(16, 2, batch_first=True)

    def forward(self, queries: Tensor, memory: Tensor, padding: Tensor) -> tuple[Tensor, ...]:
        return self.attention(queries, memory, memory, key_padding_mask=padding)


def model() -> nn.Module:
    return CrossAttention()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for kept in (4, 2):
        padding = torch.arange(6) >= torch.tensor([[6], [kept]])
        yield torch.randn(2, 3, 16), torch.randn(2, 6, 16), padding
