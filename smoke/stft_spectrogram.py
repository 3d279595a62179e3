# /// script
# dependencies = ["torch"]
# [tool.compatrix]
# self-contained = true
# tags = ["ops", "fft"]
# # The TorchScript exporter has no complex types.
# routes = ["eager", "inductor", "torch-export", "onnx-dynamo"]
# # Rounding in a transform scales with the whole signal, not with each bin.
# atol = 1e-4
# rtol = 1e-4
# ///
"""The power spectrogram that speech models start from, with a window and centred frames."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn


class Spectrogram(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("window", torch.hann_window(16))

    def forward(self, audio: Tensor) -> Tensor:
        frames = torch.stft(audio, 16, hop_length=4, window=self.window, return_complex=True)
        return torch.view_as_real(frames).pow(2).sum(dim=-1)


def model() -> nn.Module:
    return Spectrogram()


def inputs() -> Iterator[tuple[Tensor, ...]]:
    for _ in range(2):
        yield (torch.randn(2, 48),)
