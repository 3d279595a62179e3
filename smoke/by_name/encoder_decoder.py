"""A pretrained encoder-decoder as it is served: the first step, and one that uses its cache."""

import functools

import torch
from _caches import cache_name, cache_of, layers_of, require_faithful
from _pretrained import batches_for, parameters_of, pretrained
from transformers.modeling_outputs import BaseModelOutput

#: How many tokens the decoder is given in each batch's first step.
LENGTHS = (3, 5, 4)

# An upgrade may change the processor too, so each side of a comparison makes its own inputs.
OWN_INPUTS = True


class FirstStep(torch.nn.Module):
    """Runs the encoder and the decoder. Gives the next token's logits, and all that is kept."""

    def __init__(self, network):
        super().__init__()
        self.network, self.cache_name = network, cache_name(network)

    def forward(self, source, tokens):
        output = self.network(**source, decoder_input_ids=tokens, use_cache=True)
        cache = layers_of(getattr(output, self.cache_name))
        encoded = output.encoder_last_hidden_state
        return {"logits": output.logits[:, -1], "encoded": encoded, "cache": cache}


class LaterStep(torch.nn.Module):
    """Runs the decoder alone, on one token. The cache of its cross-attention does not change."""

    def __init__(self, network, as_tuples):
        super().__init__()
        self.network, self.as_tuples = network, as_tuples
        self.cache_name = cache_name(network)

    def forward(self, masks, encoded, token, past):
        output = self.network(
            **masks,
            encoder_outputs=BaseModelOutput(last_hidden_state=encoded),
            decoder_input_ids=token,
            use_cache=True,
            **{self.cache_name: cache_of(past, self.as_tuples)},
        )
        cache = [layer[:2] for layer in layers_of(getattr(output, self.cache_name))]
        return {"logits": output.logits[:, -1], "cache": cache}


def masks_of(source):
    return {name: source[name] for name in source if name == "attention_mask"}


def decoded(network, source, encoded, tokens):
    """With no cache from an earlier step."""
    encoder_outputs = BaseModelOutput(last_hidden_state=encoded)
    given = {"encoder_outputs": encoder_outputs, "decoder_input_ids": tokens, "use_cache": True}
    return network(**masks_of(source), **given)


@functools.lru_cache(maxsize=None)
@torch.no_grad()
def beginnings():
    """The model, and for each batch: its inputs, their encoding, and the model's first tokens."""
    network = pretrained()
    start = network.generation_config.decoder_start_token_id
    if start is None:
        start = network.generation_config.bos_token_id or 0
    names = parameters_of(network) & {network.main_input_name, "attention_mask"}
    found = []
    for source, length in zip(batches_for(names), LENGTHS):
        encoded = network.get_encoder()(**source).last_hidden_state
        tokens = torch.full((len(encoded), 1), start)
        while tokens.shape[1] < length:
            logits = decoded(network, source, encoded, tokens).logits
            tokens = torch.cat([tokens, logits[:, -1:].argmax(-1)], 1)
        found.append((source, encoded, tokens))
    return network, found


@functools.lru_cache(maxsize=None)
@torch.no_grad()
def later_steps():
    """Whether the cache is made of tuples, and the inputs for each batch's last token."""
    network, batches = beginnings()
    steps = []
    for source, encoded, tokens in batches:
        cache = decoded(network, source, encoded, tokens[:, :-1])[cache_name(network)]
        step = LaterStep(network, as_tuples=isinstance(cache, tuple))
        past = [tuple(tensor.contiguous() for tensor in layer) for layer in layers_of(cache)]
        given = {"masks": masks_of(source), "encoded": encoded, "past": past}
        given["token"] = tokens[:, -1:].contiguous()
        require_faithful(step, given, decoded(network, source, encoded, tokens).logits[:, -1])
        steps.append(given)
    return step.as_tuples, steps


def model(step):
    if step == "later":
        return LaterStep(pretrained(), as_tuples=later_steps()[0])
    return FirstStep(pretrained())


def inputs(step):
    if step == "later":
        return later_steps()[1]
    return [{"source": source, "tokens": tokens} for source, _, tokens in beginnings()[1]]
