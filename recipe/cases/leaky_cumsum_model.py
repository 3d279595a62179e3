# /// script
# dependencies = ["torch", "torch-leaky-cumsum"]
# ///
"""The C++ operator works between torch's own, eagerly, compiled and exported."""

from collections.abc import Iterator

import torch
from leaky_cumsum import leaky_cumsum
from torch import Tensor, nn


class Smoother(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mix = nn.Linear(8, 8)

    def forward(self, x: Tensor) -> Tensor:
        # Transposed, so that the kernel meets a tensor that is not contiguous.
        return leaky_cumsum(self.mix(x).transpose(0, 1), 0.9).tanh()


def model() -> nn.Module:
    return Smoother()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for length in (5, 12):
        yield (torch.randn(length, 8),)
