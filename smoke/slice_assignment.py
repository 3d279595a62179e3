# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "indexing"]
# ///
"""Writes through slices, indices and views, which every route must rewrite without mutation."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Update(nn.Module):
    def forward(self, x: Tensor, rows: Tensor) -> Tensor:
        y = x.clone()
        y[:, 1:3] = x[:, 3:5] * 2
        y[rows] = y[rows] + 1
        y[:, 0] *= -1
        return y


def model() -> nn.Module:
    return Update()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        # With a repeated row, which write wins is not defined.
        yield torch.randn(5, 6), torch.randperm(5)[:2]
