# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "indexing"]
# ///
"""Gathers, and index tensors that are split by a slice, which moves their axis."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Lookup(nn.Module):
    def forward(self, x: Tensor, rows: Tensor, columns: Tensor) -> tuple[Tensor, ...]:
        return x[rows, :, columns], x.index_select(0, rows), x.gather(2, rows.expand(4, 3, 6))


def model() -> nn.Module:
    return Lookup()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield torch.randn(4, 3, 5), torch.randint(0, 4, (6,)), torch.randint(0, 5, (6,))
