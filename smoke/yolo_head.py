# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["core", "detection", "dynamic", "half", "cuda"]
# link = "https://github.com/ultralytics/yolov5/issues/5439"
# [tool.compatrix.options]
# device = ["cpu", "cuda"]
# dtype = ["float32", "float16"]
# shapes = ["static", "dynamic"]
# ///
"""A YOLO-style head that builds its grid from the input's shape and caches it.

On torch 1.9 its ONNX export failed only with dynamic sizes on a CUDA device, where constant folding
met tensors on two devices. The options span that corner and its healthy neighbours.
"""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn

ANCHORS = 2
FIELDS = 6
STRIDE = 8


class Detect(nn.Module):
    def __init__(self, dynamic: bool) -> None:
        super().__init__()
        self.dynamic = dynamic
        self.conv = nn.Conv2d(4, ANCHORS * FIELDS, 1)
        self.register_buffer("anchors", torch.tensor([[10.0, 13.0], [16.0, 30.0]]))
        self.grids = [torch.zeros(1)]

    def grid(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:4]
        # A trace keeps one side of this branch, so a dynamic export has to rebuild every time.
        if self.dynamic or self.grids[0].shape[2:4] != x.shape[2:4]:
            rows = torch.arange(height, device=x.device).view(-1, 1).expand(height, width)
            columns = torch.arange(width, device=x.device).expand(height, width)
            self.grids[0] = torch.stack([columns, rows], dim=2)[None, None].to(x.dtype)
        return self.grids[0]

    def forward(self, x: Tensor) -> Tensor:
        batch, _, height, width = x.shape
        y = self.conv(x).view(batch, ANCHORS, FIELDS, height, width)
        y = y.permute(0, 1, 3, 4, 2).sigmoid()
        centres = (y[..., :2] + self.grid(y)) * STRIDE
        sizes = (y[..., 2:4] * 2) ** 2 * self.anchors.view(1, ANCHORS, 1, 1, 2)
        return torch.cat([centres, sizes, y[..., 4:]], dim=-1).reshape(batch, -1, FIELDS)


def model(shapes: str = "static") -> nn.Module:
    return Detect(dynamic=shapes == "dynamic")


def inputs(shapes: str = "static") -> Iterator[tuple[Tensor, ...]]:
    yield (torch.randn(2, 4, 5, 7),)
    yield (torch.randn(2, 4, 9, 11) if shapes == "dynamic" else torch.randn(2, 4, 5, 7),)
