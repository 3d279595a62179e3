# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "indexing", "dynamic"]
# ///
"""Filtering by a score, so that the output's size depends on the data and may be zero."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Filter(nn.Module):
    def forward(self, boxes: Tensor, scores: Tensor) -> Tensor:
        return (boxes * 2)[scores > 0.5]


def model() -> nn.Module:
    return Filter()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for offset in (0.0, 0.3, -1.0):
        yield torch.randn(8, 4), (torch.randperm(8) + 0.5) / 8 + offset
