# /// script
# dependencies = ["torch", "transformers"]
# [tool.compatrix]
# tags = ["models", "huggingface"]
# # Rounding adds up over many layers.
# atol = 1e-3
# rtol = 1e-3
# timeout = 900
# ///
"""A pretrained causal language model, whose mask must follow the length of the prompt."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from transformers import AutoModelForCausalLM


def model() -> nn.Module:
    # The cache is an object rather than tensors, so it cannot be compared or exported as it is.
    return AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2", use_cache=False)


def inputs() -> Iterator[dict[str, Tensor]]:
    for length in (6, 11):
        ids = torch.randint(0, 20000, (1, length))
        yield {"input_ids": ids, "attention_mask": torch.ones_like(ids)}
