# /// script
# dependencies = ["torch", "torchvision"]
# [tool.compatrix]
# self-contained = true
# tags = ["core", "detection", "cuda"]
# link = "https://github.com/facebookresearch/detectron2/issues/5485"
# options = { device = ["cuda"] }
# # The overflow is in the kernel, before any compiler or exporter.
# routes = ["eager"]
# ///
"""CUDA NMS accepts the number of boxes that a traced `batched_nms` passes it in one call.

Its scratch mask has n * ceil(n / 64) words, which leaves int32 from about 371,000 boxes. That
explains the report's negative dimension by arithmetic; this case has not been run on a GPU.
Without the overflow the mask takes 17.3 GB of GPU memory, and as much again if copied to the host.
"""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torchvision.ops import nms

BOXES = 372_000


class Suppress(nn.Module):
    def forward(self, boxes: Tensor, scores: Tensor) -> Tensor:
        kept = nms(boxes, scores, 0.5)
        assert kept.tolist() == [BOXES - 1], "of identical boxes only the best should remain"
        return kept


def model() -> nn.Module:
    return Suppress()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    yield torch.tensor([0.0, 0.0, 10.0, 10.0]).repeat(BOXES, 1), torch.arange(BOXES) / BOXES
