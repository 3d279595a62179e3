# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "fft"]
# # The TorchScript exporter has never had the `torch.fft` operators.
# routes = ["eager", "inductor", "torch-export", "onnx-dynamo"]
# # Rounding in a transform scales with the whole signal, not with each bin.
# atol = 1e-4
# rtol = 1e-4
# ///
"""Filtering in the frequency domain, which needs complex values that ONNX has to emulate."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Filter(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.rand(9))

    def forward(self, x: Tensor) -> tuple[Tensor, ...]:
        spectrum = torch.fft.rfft(x)
        return torch.view_as_real(spectrum), torch.fft.irfft(spectrum * self.gain, n=16)


def model() -> nn.Module:
    return Filter()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield (torch.randn(2, 16),)
