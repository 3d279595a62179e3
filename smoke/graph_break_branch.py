# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "control-flow"]
# # An export is one graph, and by design cannot hold a Python branch on data.
# routes = ["eager", "inductor"]
# ///
"""A Python `if` on a tensor's value, where `torch.compile` must split the graph and resume."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class EarlyExit(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.layer = nn.Linear(4, 4)

    def forward(self, x: Tensor) -> Tensor:
        y = self.layer(x).tanh()
        if x.sum() > 0:
            return y * 2
        return y - x


def model() -> nn.Module:
    return EarlyExit()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    yield (torch.rand(3, 4),)
    yield (-torch.rand(3, 4),)
