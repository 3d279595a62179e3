# /// script
# [tool.compatrix]
# self-contained = true
# ///
"""Convolution, batch norm and pooling with a residual path."""

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(8, 8, 3, padding=1), nn.BatchNorm2d(8), nn.ReLU())

    def forward(self, x):
        return nn.functional.max_pool2d(x + self.body(x), 2)


def model():
    return Block()


def inputs():
    yield (torch.randn(2, 8, 16, 16),)
    yield (torch.randn(2, 8, 16, 16),)
