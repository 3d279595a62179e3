# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "resize"]
# link = "https://github.com/microsoft/onnxscript/issues/2891"
# ///
"""PixelUnshuffle keeps its channel order when exported.

The dynamo exporter chose an operator with another order, so with more than one input channel the
result was silently wrong.
"""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


def model() -> nn.Module:
    return nn.PixelUnshuffle(2)


def inputs() -> Iterator[tuple[Tensor, ...]]:
    yield (torch.randn(1, 3, 4, 6),)
