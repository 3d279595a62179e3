# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "reduction"]
# ///
"""Variance, log-sum-exp and norms over several axes, which routes build from simpler reductions."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Statistics(nn.Module):
    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        return (
            x.var(dim=(1, 2)),
            x.std(dim=-1, unbiased=False),
            # Large enough to overflow unless the maximum is taken out first.
            torch.logsumexp(x + 100, dim=1),
            torch.linalg.vector_norm(x, dim=(0, 2), keepdim=True),
            x.amax(dim=(0, 1)),
        )


def model() -> nn.Module:
    return Statistics()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield (torch.randn(3, 5, 7),)
