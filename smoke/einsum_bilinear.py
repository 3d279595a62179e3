# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "linear"]
# ///
"""Einsum with batch axes and with three operands, which runtimes lower to matrix products."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Bilinear(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(3, 4, 4) / 4)

    def forward(self, a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
        return torch.einsum("bid,bjd->bij", a, b), torch.einsum(
            "bid,ode,bie->bio", a, self.weight, b
        )


def model() -> nn.Module:
    return Bilinear()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield torch.randn(2, 5, 4), torch.randn(2, 5, 4)
