# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "rnn"]
# # torch.compile leaves recurrent modules to eager mode by design, so it would compile nothing.
# routes = ["eager", "torch-export", "onnx-torchscript", "onnx-dynamo"]
# ///
"""A two-way LSTM, whose gates and directions ONNX orders differently from torch."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(4, 6, batch_first=True, bidirectional=True)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        output, (hidden, cell) = self.lstm(x)
        return output, hidden, cell


def model() -> nn.Module:
    return Encoder()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield (torch.randn(2, 3, 4),)
