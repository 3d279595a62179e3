# /// script
# [tool.compatrix]
# self-contained = true
# ///
"""Indices that count from the end. The TorchScript exporter gets them wrong in every cell."""

import torch
from torch import nn


class Lookup(nn.Module):
    def forward(self, x, rows, columns):
        return x[rows, columns]


def model():
    return Lookup()


def inputs():
    yield torch.randn(4, 5), torch.tensor([0, 1, -1, 2]), torch.tensor([4, -1, -2, -5])
