# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "attention", "dynamic"]
# ///
"""Rotary positions: a range as long as the input, strided slices, and an interleaving stack."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Rotary(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("frequencies", 100.0 ** -(torch.arange(4) / 4))

    def forward(self, x: Tensor) -> Tensor:
        positions = torch.arange(x.shape[1], dtype=x.dtype, device=x.device)
        angles = positions[:, None] * self.frequencies
        cos, sin = angles.cos(), angles.sin()
        even, odd = x[..., ::2], x[..., 1::2]
        return torch.stack([even * cos - odd * sin, even * sin + odd * cos], dim=-1).flatten(2)


def model() -> nn.Module:
    return Rotary()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for length in (5, 12):
        yield (torch.randn(2, length, 8),)
