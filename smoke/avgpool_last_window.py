# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "pooling"]
# link = "https://github.com/pytorch/pytorch/issues/131272"
# ///
"""An exported `ceil_mode` pool drops a last window that would start in the padding, as torch does.

ONNX Runtime kept that window, so its output had one more row and column.
"""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


def model() -> nn.Module:
    return nn.AvgPool2d(2, stride=2, padding=1, ceil_mode=True)


def inputs() -> Iterator[tuple[Tensor, ...]]:
    yield (torch.randn(1, 2, 5, 5),)
