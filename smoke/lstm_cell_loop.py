# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "rnn", "control-flow"]
# ///
"""An LSTM cell in a Python loop, which every route unrolls while carrying its state."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Unrolled(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cell = nn.LSTMCell(4, 6)

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        hidden = cell = x.new_zeros(x.shape[1], 6)
        for step in x.unbind(0):
            hidden, cell = self.cell(step, (hidden, cell))
        return hidden, cell


def model() -> nn.Module:
    return Unrolled()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield (torch.randn(3, 2, 4),)
