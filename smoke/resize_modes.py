# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "resize"]
# ///
"""Nearest, bilinear and bicubic resizing, where a wrong coordinate convention shifts the image."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional


class Resize(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return (
            functional.interpolate(x, scale_factor=2.0, mode="nearest"),
            functional.interpolate(x, size=(7, 9), mode="bilinear", align_corners=False),
            functional.interpolate(x, size=(7, 9), mode="bilinear", align_corners=True),
            functional.interpolate(x, size=(7, 9), mode="bicubic", align_corners=False),
        )


def model() -> nn.Module:
    return Resize()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield (torch.randn(1, 2, 4, 5),)
