"""Compares the gradients of parameters and inputs under torch.compile with eager mode's."""

from __future__ import annotations

import copy
from typing import Any

import torch

from compatrix_sdk import Job, Outcome, Verdict, case, causes, compare, compiling, values
from compatrix_sdk.models import ModelCase, apply, fill, flat_outputs, skeleton_of, tensors

warm = compiling.warm


def run(job: Job) -> None:
    check(job, "inductor")


def check(job: Job, backend: str) -> None:
    subject = ModelCase(job)
    eager, model = subject.model(), subject.model()
    try:
        expected = [_gradients(eager, eager, given) for given in subject.inputs]
    except RuntimeError as error:
        cause = f"eager mode cannot differentiate it: {causes.describe(error)}"
        raise Verdict(Outcome.BLOCKED, cause) from error
    if not any(one.leaves for one in expected):
        raise Verdict(Outcome.UNSUPPORTED, "no output depends on anything that has a gradient")

    def use(compiled: Any) -> list[values.Value]:
        return [_gradients(model, compiled, given) for given in subject.inputs]

    job.compared_with("eager mode's gradients")
    actual = compiling.compiled(job, model, use, backend)
    job.stage("match")
    if any(want.leaves and not got.leaves for want, got in zip(expected, actual)):
        raise Verdict(Outcome.FAIL, "no compiled output requires a gradient, so backward() raises")
    compare.conclude(job, compare.compared(job, expected, actual))
    try:
        compare.require_evidence(expected)
    except Verdict as verdict:
        # The reference route has not seen them, and they are no fault of the compiler.
        cause = str(verdict).replace("every output", "in eager mode every gradient")
        raise Verdict(Outcome.BLOCKED, cause) from None


def _gradients(model: Any, function: Any, given: Any) -> values.Value:
    """Of a seeded, weighted sum of the outputs. A plain sum has no gradient through a softmax."""
    sources = {name: one for name, one in model.named_parameters() if one.requires_grad}
    feed = tensors(copy.deepcopy(given))
    has_chosen = any(tensor.requires_grad for tensor in feed)
    for index, tensor in enumerate(feed):
        is_wanted = tensor.requires_grad if has_chosen else tensor.is_floating_point()
        if is_wanted:
            source = tensor.detach().requires_grad_()
            sources[f"input tensor {index + 1}"] = source
            # A model may change its input in place, which a leaf does not allow.
            feed[index] = source.clone()
    case.seed(2)
    outputs = flat_outputs(apply(function, fill(skeleton_of(given), feed)))
    generator = torch.Generator().manual_seed(0)
    terms = []
    for output in outputs:
        # Drawn for every output, so that one that lost its gradient does not shift the others.
        weight = torch.randn(output.shape, generator=generator).to(output.device)
        if output.requires_grad:
            terms.append((output * weight).sum().real)
    if not terms or not sources:
        return values.Value(None, [])
    found = torch.autograd.grad(sum(terms), list(sources.values()), allow_unused=True)
    leaves = []
    for (name, source), gradient in zip(sources.items(), found):
        # A gradient that is always zero may have no storage until it is cloned.
        dense = torch.zeros_like(source) if gradient is None else gradient.clone()
        leaves.append(values.leaf(dense, f"the gradient of {name}"))
    return values.Value(None, leaves)
