# /// script
# [tool.compatrix]
# self-contained = true
# ///
"""Self-attention with layer norm, over sequences of several lengths."""

import torch
from torch import nn


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = nn.LayerNorm(32)
        self.qkv = nn.Linear(32, 96)

    def forward(self, x):
        q, k, v = self.qkv(self.norm(x)).chunk(3, dim=-1)
        return x + torch.softmax(q @ k.transpose(1, 2) / 32**0.5, dim=-1) @ v


def model():
    return Attention()


def inputs():
    yield (torch.randn(2, 10, 32),)
    yield (torch.randn(2, 17, 32),)
