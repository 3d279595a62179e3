# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "activation"]
# # The negative tails are nearly zero, where the approximations keep only absolute accuracy.
# atol = 1e-5
# ///
"""Common activations far from zero too, since each runtime has its own approximations of them."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional


class Activations(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return (
            functional.gelu(x),
            functional.gelu(x, approximate="tanh"),
            functional.mish(x),
            functional.elu(x, alpha=0.5),
            functional.softplus(x),
            functional.hardsigmoid(x),
        )


def model() -> nn.Module:
    return Activations()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    yield (torch.linspace(-12, 12, 97),)
