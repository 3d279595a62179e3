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
"""The whole of Mask R-CNN on a tiny backbone with random weights, traced on one image of two.

Proposals, NMS, RoIAlign and mask pasting all have sizes that depend on the data.
"""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.rpn import AnchorGenerator
from torchvision.ops import MultiScaleRoIAlign


def model() -> nn.Module:
    backbone = nn.Sequential(nn.Conv2d(3, 8, 8, stride=8), nn.Tanh())
    backbone.out_channels = 8
    network = MaskRCNN(
        backbone,
        num_classes=3,
        min_size=64,
        max_size=64,
        rpn_anchor_generator=AnchorGenerator(sizes=((16, 32),), aspect_ratios=((1.0,),)),
        rpn_pre_nms_top_n_test=12,
        rpn_post_nms_top_n_test=6,
        box_roi_pool=MultiScaleRoIAlign(["0"], output_size=3, sampling_ratio=2),
        box_detections_per_img=3,
        mask_roi_pool=MultiScaleRoIAlign(["0"], output_size=4, sampling_ratio=2),
    )
    # The initial scores are almost tied, so rounding would decide their order. These spread them.
    nn.init.normal_(network.rpn.head.cls_logits.weight, std=5.0)
    nn.init.normal_(network.roi_heads.box_predictor.cls_score.weight, std=0.3)
    return network


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield (torch.rand(1, 3, 64, 64),)
