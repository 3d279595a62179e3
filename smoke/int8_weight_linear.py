# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "quantization", "linear"]
# ///
"""A linear layer with int8 weights and a scale per row, as weight-only quantisation stores it."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional


class Int8Linear(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("weight", torch.randint(-128, 128, (6, 16), dtype=torch.int8))
        self.register_buffer("scale", (torch.rand(6) + 0.5) / 512)

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight.to(x.dtype)) * self.scale


def model() -> nn.Module:
    return Int8Linear()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield (torch.randn(3, 16),)
