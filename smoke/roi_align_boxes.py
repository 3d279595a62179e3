# /// script
# dependencies = ["torch", "torchvision"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "detection", "dynamic"]
# ///
"""RoIAlign over any number of boxes, with the half-pixel shift that an export must carry."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torchvision.ops import roi_align


class Pool(nn.Module):
    def forward(self, features: Tensor, rois: Tensor) -> Tensor:
        return roi_align(
            features.relu(), rois, (2, 2), spatial_scale=0.5, sampling_ratio=2, aligned=True
        )


def model() -> nn.Module:
    return Pool()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for count in (3, 6):
        corner = torch.rand(count, 2) * 6 + 1
        image = torch.randint(0, 2, (count, 1)).float()
        rois = torch.cat([image, corner, corner + torch.rand(count, 2) * 5 + 2], dim=1)
        yield torch.randn(2, 3, 8, 8), rois
