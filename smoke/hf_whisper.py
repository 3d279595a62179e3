# /// script
# dependencies = ["torch", "transformers"]
# [tool.compatrix]
# tags = ["models", "huggingface"]
# # Rounding adds up over many layers.
# atol = 1e-3
# rtol = 1e-3
# timeout = 900
# ///
"""A pretrained speech model: a convolutional encoder, a decoder and attention between them."""

from __future__ import annotations

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from transformers import WhisperForConditionalGeneration

# Start of transcript, English, transcribe, no timestamps.
PROMPT = [50258, 50259, 50359, 50363]


def model() -> nn.Module:
    network = WhisperForConditionalGeneration.from_pretrained("openai/whisper-tiny")
    # The cache is an object rather than tensors, so it cannot be compared or exported as it is.
    network.config.use_cache = False
    return network


def inputs() -> Iterator[dict[str, Tensor]]:
    for words in ([], [440, 1723]):
        yield {
            # The encoder takes exactly 30 seconds of features.
            "input_features": torch.rand(1, 80, 3000) - 0.5,
            "decoder_input_ids": torch.tensor([PROMPT + words]),
        }
