# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "pooling"]
# link = "https://github.com/pytorch/pytorch/issues/183528"
# ///
"""An exported `ceil_mode` average pool that counts padding divides its last windows as torch does.

Those windows overhang the padding, and ONNX Runtime counted the overhang in the divisor.
"""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


def model() -> nn.Module:
    return nn.AvgPool2d(3, stride=2, padding=1, ceil_mode=True, count_include_pad=True)


def inputs() -> Iterator[tuple[Tensor, ...]]:
    yield (torch.randn(1, 2, 6, 6),)
