# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "attention", "dynamic"]
# ///
"""Fused attention with a boolean padding mask, which exporters must turn into an additive one."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional


class MaskedAttention(nn.Module):
    def forward(self, q: Tensor, k: Tensor, v: Tensor, keep: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(q, k, v, attn_mask=keep[:, None, None, :])


def model() -> nn.Module:
    return MaskedAttention()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for length in (6, 11):
        q, k, v = (torch.randn(2, 3, length, 8) for _ in range(3))
        # Every row keeps some keys: attention over none is not defined.
        yield q, k, v, torch.arange(length) < torch.tensor([[length], [length - 3]])
