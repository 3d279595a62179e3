# /// script
# dependencies = ["torch>=2.2"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "control-flow"]
# # The TorchScript tracer does not take `torch.cond`.
# routes = ["eager", "inductor", "torch-export", "onnx-dynamo"]
# ///
"""`torch.cond` keeps both branches, so an export traced on one side is right on the other."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


def grow(x: Tensor) -> Tensor:
    return x.sin() + 1


def shrink(x: Tensor) -> Tensor:
    return x.cos() - 1


class Branch(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.cond(x.sum() > 0, grow, shrink, (x,))


def model() -> nn.Module:
    return Branch()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    yield (torch.rand(3, 4),)
    yield (-torch.rand(3, 4),)
