# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "arithmetic"]
# ///
"""Division and remainders of negative integers, which torch floors and ONNX and C truncate."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Divide(nn.Module):
    def forward(self, a: Tensor, b: Tensor) -> tuple[Tensor, ...]:
        return (
            torch.div(a, b, rounding_mode="floor"),
            torch.div(a, b, rounding_mode="trunc"),
            torch.remainder(a, b),
            torch.fmod(a, b),
        )


def model() -> nn.Module:
    return Divide()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    yield torch.tensor([7, -7, 7, -7, 6, -6, 0]), torch.tensor([2, 2, -2, -2, 3, 3, -5])
