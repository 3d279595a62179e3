# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "half", "linear", "cuda"]
# options = { device = ["cpu", "cuda"], dtype = ["bfloat16"] }
# # ONNX Runtime takes its inputs as numpy arrays, and numpy has no bfloat16.
# routes = ["eager", "inductor", "torch-export"]
# # Fused kernels round once where eager mode rounds after every layer.
# atol = 2e-2
# rtol = 5e-2
# ///
"""A perceptron in bfloat16, which Inductor computes in float32 and must round back."""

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
