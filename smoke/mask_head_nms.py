# /// script
# dependencies = ["torch", "torchvision"]
# [tool.compatrix]
# self-contained = true
# tags = ["core", "detection", "dynamic"]
# link = "https://github.com/facebookresearch/detectron2/issues/5485"
# ///
"""A Mask R-CNN-style head, traced at one box count, keeps the same detections at others.

`batched_nms` branches on the number of boxes and returns a data-dependent size, and a trace bakes
such things in, so an export that succeeds proves little.
"""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torchvision.ops import batched_nms

CLASSES = 3
CHANNELS = 4
# No ratio of two whole areas this small comes within rounding of the threshold.
IOU = 0.50005


class MaskHead(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.mask = nn.Linear(CHANNELS, 16)

    def forward(self, boxes: Tensor, class_scores: Tensor, features: Tensor) -> tuple[Tensor, ...]:
        scores, labels = class_scores.max(dim=1)
        kept = batched_nms(boxes, scores, labels, IOU)
        masks = self.mask(features).sigmoid().reshape(-1, 4, 4)
        return boxes[kept], scores[kept], labels[kept], masks[kept]


def model() -> nn.Module:
    return MaskHead()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for count in (20, 7, 300, 900):
        # Whole-number corners and distinct scores keep rounding and ties out of the result.
        corner = torch.randint(0, 60, (count, 2))
        boxes = torch.cat([corner, corner + torch.randint(20, 50, (count, 2))], dim=1).float()
        ranks = torch.randperm(count * CLASSES).reshape(count, CLASSES) + 1
        yield boxes, ranks / ranks.numel(), torch.randn(count, CHANNELS)
