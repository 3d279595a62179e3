# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "rnn"]
# # torch.compile leaves recurrent modules to eager mode by design, so it would compile nothing.
# routes = ["eager", "torch-export", "onnx-torchscript", "onnx-dynamo"]
# ///
"""A two-layer GRU with a given state. torch applies the reset gate later than ONNX's default."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gru = nn.GRU(4, 6, num_layers=2)

    def forward(self, x: Tensor, state: Tensor) -> tuple[Tensor, ...]:
        return self.gru(x, state)


def model() -> nn.Module:
    return Encoder()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield torch.randn(3, 2, 4), torch.randn(2, 2, 6)
