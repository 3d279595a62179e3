"""A pretrained model, on real inputs in three sizes."""

import torch
from _pretrained import batches_for, parameters_of, pretrained

# An upgrade may change the processor too, so each side of a comparison makes its own inputs.
OWN_INPUTS = True


def model():
    network = pretrained()
    network.config.use_cache = False
    return network


def inputs():
    network = pretrained()
    names = parameters_of(network)
    for batch in batches_for(names):
        # An encoder-decoder that has a head makes these for itself.
        if "decoder_input_ids" in names and network.base_model is network:
            size = len(batch[network.main_input_name])
            start = getattr(network.config, "decoder_start_token_id", None) or 0
            batch["decoder_input_ids"] = torch.full((size, 2), start)
        yield batch
