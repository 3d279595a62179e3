# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "quantization"]
# ///
"""Fake quantisation as training uses it, which must round and saturate the same after export."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Quantize(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.fake_quantize_per_tensor_affine(x, 0.125, 10, 0, 255) + 1


def model() -> nn.Module:
    return Quantize()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        # A quarter or three quarters of a step, so that no value is a rounding tie.
        yield ((torch.randint(-100, 600, (4, 16)) / 2 + 0.25) * 0.125,)
