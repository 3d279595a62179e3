# /// script
# [tool.compatrix]
# self-contained = true
# ///
"""A two-layer perceptron with GELU."""

import torch
from torch import nn


def model():
    return nn.Sequential(nn.Linear(16, 64), nn.GELU(), nn.Linear(64, 4), nn.LogSoftmax(dim=-1))


def inputs():
    yield (torch.randn(3, 16),)
    yield (torch.randn(3, 16),)
