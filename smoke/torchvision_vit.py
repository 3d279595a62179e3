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
"""A small Vision Transformer with random weights: patches, a class token and fused attention."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torchvision.models import VisionTransformer


def model() -> nn.Module:
    network = VisionTransformer(
        image_size=32,
        patch_size=8,
        num_layers=2,
        num_heads=2,
        hidden_dim=32,
        mlp_dim=64,
        num_classes=10,
    )
    # The head starts at zero, and so would every output.
    nn.init.normal_(network.heads.head.weight, std=0.2)
    return network


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for batch in (2, 3):
        yield (torch.randn(batch, 3, 32, 32),)
