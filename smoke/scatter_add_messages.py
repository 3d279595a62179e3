# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "indexing", "dynamic"]
# ///
"""A graph network's message sum, where repeated indices must add up rather than overwrite."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Aggregate(nn.Module):
    def forward(self, nodes: Tensor, source: Tensor, target: Tensor) -> Tensor:
        messages = nodes[source]
        return torch.zeros_like(nodes).scatter_add(0, target[:, None].expand_as(messages), messages)


def model() -> nn.Module:
    return Aggregate()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for edges in (12, 20):
        yield torch.randn(5, 4), torch.randint(0, 5, (edges,)), torch.randint(0, 5, (edges,))
