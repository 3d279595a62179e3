"""A pretrained decoder as it is served: the step that reads a prompt, and one with its cache."""

import functools

import torch
from _blocked import Blocked
from _caches import cache_name, cache_of, layers_of, require_faithful
from _pretrained import batches_for, parameters_of, pretrained

# An upgrade may change the processor too, so each side of a comparison makes its own inputs.
OWN_INPUTS = True


class Step(torch.nn.Module):
    """Gives the next token's logits, and the cache."""

    def __init__(self, network, as_tuples=False):
        super().__init__()
        self.network, self.as_tuples = network, as_tuples
        self.cache_name = cache_name(network)
        self.takes_positions = "position_ids" in parameters_of(network)

    def forward(self, input_ids, attention_mask, position_ids, past=None):
        given = {"input_ids": input_ids, "attention_mask": attention_mask, "use_cache": True}
        if self.takes_positions:
            given["position_ids"] = position_ids
        if past is not None:
            given[self.cache_name] = cache_of(past, self.as_tuples)
        output = self.network(**given)
        cache = []
        for layer in layers_of(getattr(output, self.cache_name, None)):
            cache.append([without_padding(tensor, attention_mask) for tensor in layer])
        return {"logits": output.logits[:, -1], "cache": cache}


def without_padding(tensor, attention_mask):
    """Padding attends to nothing, so kernels differ in what they leave there. No step reads it."""
    if tensor.dim() != 4:
        return tensor
    return tensor.masked_fill(attention_mask[:, None, :, None] == 0, 0)


def prompts(network):
    if parameters_of(network) & {"pixel_values", "input_features"}:
        raise Blocked("it mixes text with pictures or sound; write its inputs() yourself")
    batches = batches_for({"input_ids", "attention_mask"}, side="left")
    return [with_positions(batch["input_ids"], batch["attention_mask"]) for batch in batches]


def with_positions(input_ids, attention_mask):
    positions = (attention_mask.cumsum(1) - 1).clamp(min=0)
    return {"input_ids": input_ids, "attention_mask": attention_mask, "position_ids": positions}


@functools.lru_cache(maxsize=None)
@torch.no_grad()
def later_steps():
    """Whether the cache is made of tuples, and the inputs for the token after each prompt."""
    network = pretrained()
    batches = prompts(network)
    cache = network(batches[0]["input_ids"], use_cache=True).get(cache_name(network))
    step = Step(network, as_tuples=isinstance(cache, tuple))
    steps = []
    for prompt in batches:
        first = step(**prompt)
        token = first["logits"].argmax(-1, keepdim=True)
        mask = torch.cat([prompt["attention_mask"], torch.ones_like(token)], 1)
        whole = with_positions(torch.cat([prompt["input_ids"], token], 1), mask)
        given = {"input_ids": token, "attention_mask": mask, "past": first["cache"]}
        given["position_ids"] = whole["position_ids"][:, -1:].contiguous()
        require_faithful(step, given, step(**whole)["logits"])
        steps.append(given)
    return step.as_tuples, steps


def model(step):
    return Step(pretrained(), as_tuples=step == "later" and later_steps()[0])


def inputs(step):
    return later_steps()[1] if step == "later" else prompts(pretrained())
