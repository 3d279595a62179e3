# /// script
# dependencies = ["torch", "transformers"]
# [tool.compatrix]
# tags = ["models", "huggingface"]
# # Rounding adds up over many layers.
# atol = 1e-3
# rtol = 1e-3
# timeout = 900
# ///
"""A pretrained sentence encoder, with keyword inputs, padding and a `ModelOutput` result."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from transformers import AutoModel


def model() -> nn.Module:
    return AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")


def inputs() -> Iterator[dict[str, Tensor]]:
    for length in (8, 13):
        mask = (torch.arange(length) < torch.tensor([[length], [length - 3]])).long()
        yield {"input_ids": torch.randint(1000, 20000, (2, length)) * mask, "attention_mask": mask}
