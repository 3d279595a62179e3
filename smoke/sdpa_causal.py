# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "attention", "dynamic"]
# ///
"""Fused causal attention, whose implied mask must grow with the sequence."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional


class CausalAttention(nn.Module):
    def forward(self, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


def model() -> nn.Module:
    return CausalAttention()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for length in (6, 11):
        yield tuple(torch.randn(2, 3, length, 8) for _ in range(3))
