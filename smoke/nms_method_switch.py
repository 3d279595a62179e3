# /// script
# dependencies = ["torch", "torchvision"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "detection", "dynamic"]
# # torch.export guards the branch on the count, and rightly refuses inputs across it.
# routes = ["eager", "inductor", "onnx-torchscript"]
# ///
"""A traced `batched_nms` keeps the same boxes at a count where eager mode changes method.

Above 1,000 boxes on the CPU, eager mode loops over the classes. A trace always offsets the boxes by
class and makes one call.
"""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torchvision.ops import batched_nms

# No ratio of two whole areas this small comes within rounding of the threshold.
IOU = 0.50005


class Suppress(nn.Module):
    def forward(self, boxes: Tensor, scores: Tensor, labels: Tensor) -> Tensor:
        return batched_nms(boxes, scores, labels, IOU)


def model() -> nn.Module:
    return Suppress()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for count in (20, 1200):
        # Whole-number corners and distinct scores keep rounding and ties out of the result.
        corner = torch.randint(0, 60, (count, 2))
        boxes = torch.cat([corner, corner + torch.randint(20, 50, (count, 2))], dim=1).float()
        yield boxes, (torch.randperm(count) + 1) / count, torch.randint(0, 3, (count,))
