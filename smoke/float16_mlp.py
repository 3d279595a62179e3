# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "half", "linear", "cuda"]
# options = { device = ["cpu", "cuda"], dtype = ["float16"] }
# # Fused kernels round once where eager mode rounds after every layer.
# atol = 5e-3
# rtol = 1e-2
# ///
"""A perceptron in float16, for which CPU runtimes lack kernels and must insert casts."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


def model() -> nn.Module:
    return nn.Sequential(
        nn.Linear(16, 32), nn.LayerNorm(32), nn.GELU(), nn.Linear(32, 4), nn.Softmax(dim=-1)
    )


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield (torch.randn(3, 16),)
