# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "layout", "reduction"]
# link = "https://github.com/pytorch/pytorch/issues/178964"
# ///
"""A row-wise max over a transposed plus a contiguous matrix returns the right indices.

Inductor's CPU code returned the right values with wrong indices.
"""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class BestColumn(nn.Module):
    def forward(self, scores: Tensor, bonus: Tensor) -> tuple[Tensor, Tensor]:
        values, indices = torch.max(scores.t() + bonus, dim=1)
        return values, indices


def model() -> nn.Module:
    return BestColumn()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    # Distinct whole scores and a bonus below one half leave no ties.
    yield torch.randperm(64).reshape(8, 8).float(), torch.rand(8, 8) / 2
