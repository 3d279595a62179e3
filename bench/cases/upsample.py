# /// script
# [tool.compatrix]
# self-contained = true
# ///
"""Bilinear upsampling joined to a skip connection."""

import torch
from torch import nn


class Upsample(nn.Module):
    def forward(self, coarse, fine):
        grown = nn.functional.interpolate(coarse, scale_factor=2.0, mode="bilinear")
        return torch.cat([grown, fine], dim=1).sigmoid()


def model():
    return Upsample()


def inputs():
    yield torch.randn(2, 4, 8, 8), torch.randn(2, 3, 16, 16)
    yield torch.randn(2, 4, 8, 8), torch.randn(2, 3, 16, 16)
