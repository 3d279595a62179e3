# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "indexing", "dynamic"]
# ///
"""A sentence embedding: integer inputs, a masked mean and a unit norm, at several batch shapes."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional


class Embed(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.table = nn.Embedding(20, 8, padding_idx=0)

    def forward(self, ids: Tensor) -> Tensor:
        keep = (ids != 0).unsqueeze(-1).to(self.table.weight.dtype)
        return functional.normalize((self.table(ids) * keep).sum(1) / keep.sum(1), dim=-1)


def model() -> nn.Module:
    return Embed()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for shape in ((2, 5), (3, 9)):
        ids = torch.randint(1, 20, shape)
        ids[0, 3:] = 0
        yield (ids,)
