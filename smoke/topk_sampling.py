# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "reduction"]
# ///
"""The steps of top-k and nucleus sampling: top-k, sort, a running sum and an argmax."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Candidates(nn.Module):
    def forward(self, logits: Tensor) -> tuple[Tensor, ...]:
        values, indices = logits.topk(3, dim=-1)
        ordered, order = logits.sort(dim=-1, descending=True)
        return values, indices, order, ordered.softmax(-1).cumsum(-1), logits.argmax(-1)


def model() -> nn.Module:
    return Candidates()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        # The order of equal values is not defined, so all are distinct.
        yield (torch.randperm(24).reshape(2, 12) / 8,)
