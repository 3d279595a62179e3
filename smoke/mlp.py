# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["core", "ops", "linear"]
# ///
"""A two-layer perceptron: the healthy control for the model routes."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


def model() -> nn.Module:
    return nn.Sequential(nn.Linear(16, 64), nn.GELU(), nn.Linear(64, 4), nn.LogSoftmax(dim=-1))


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield (torch.randn(3, 16),)
