# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "resize"]
# link = "https://github.com/pytorch/pytorch/issues/183523"
# ///
"""A bilinear resize to one pixel samples the centre of the image when exported.

The dynamo exporter chose a coordinate mode that samples the corner when an output size is 1.
"""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


def model() -> nn.Module:
    return nn.Upsample(size=(1, 1), mode="bilinear", align_corners=False)


def inputs() -> Iterator[tuple[Tensor, ...]]:
    yield (torch.randn(1, 2, 6, 6),)
