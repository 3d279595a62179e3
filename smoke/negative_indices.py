# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "indexing"]
# ///
"""A pair of index tensors that count from the end, which must not be merged into one offset."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Lookup(nn.Module):
    def forward(self, x: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
        return x[rows, columns]


def model() -> nn.Module:
    return Lookup()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    yield torch.randn(4, 5), torch.tensor([0, 1, -1, 2]), torch.tensor([4, -1, -2, -5])
