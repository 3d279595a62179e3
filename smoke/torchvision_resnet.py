# /// script
# dependencies = ["torch", "torchvision"]
# [tool.compatrix]
# self-contained = true
# tags = ["models", "torchvision"]
# # Rounding adds up over many layers.
# atol = 1e-3
# rtol = 1e-3
# timeout = 900
# ///
"""ResNet-18 with random weights, at two batch sizes: the usual first test of an export."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torchvision.models import resnet18


def model() -> nn.Module:
    network = resnet18(num_classes=10)
    # A new batch norm is nearly the identity, which would hide a wrong fold.
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm2d):
            nn.init.uniform_(layer.bias, -0.2, 0.2)
            nn.init.uniform_(layer.running_mean, -0.2, 0.2)
            nn.init.uniform_(layer.running_var, 0.8, 1.2)
    return network


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for batch in (2, 3):
        yield (torch.randn(batch, 3, 64, 64),)
