# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "attention", "dynamic"]
# ///
"""One decoding step with grouped heads, which appends to a key and value cache of any length."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class DecodeStep(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(16, 64)

    def forward(self, token: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, ...]:
        q, k, v = self.project(token).view(2, 8, 1, 8).split([4, 2, 2], dim=1)
        keys, values = torch.cat([keys, k], dim=2), torch.cat([values, v], dim=2)
        # Two query heads share each cached head.
        scores = q.reshape(2, 2, 2, 8) @ keys.transpose(2, 3) / 8**0.5
        return (scores.softmax(dim=-1) @ values).flatten(1), keys, values


def model() -> nn.Module:
    return DecodeStep()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for past in (5, 6, 12):
        yield torch.randn(2, 16), torch.randn(2, 2, past, 8), torch.randn(2, 2, past, 8)
