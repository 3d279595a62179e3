"""Runs a case on the baseline cell's very weights and inputs, and compares the outputs."""

from __future__ import annotations

import os
from typing import Any

from compatrix_sdk import Job, Outcome, Verdict, causes, compare, values

#: Where the baseline's outputs are kept, their optimisation level, and its name in a cause.
_SESSIONS = (
    ("expected", "ORT_DISABLE_ALL", "unoptimised session"),
    ("default", "ORT_ENABLE_ALL", "default session"),
)


def run(job: Job) -> None:
    kept = values.restore(os.path.join(job.received, "values"))
    job.compared_with("the baseline")
    if job.kind == "graph":
        _graph(job, kept)
    else:
        _model(job, kept)


def _graph(job: Job, kept: dict[str, list[values.Value]]) -> None:
    from compatrix_sdk.feeds import fitted_feed
    from compatrix_sdk.graphs import GraphCase
    from compatrix_sdk.sessions import open_session

    graph = GraphCase(job, only_ort=True)
    graph.path = os.path.join(job.received, "model.onnx")
    own = values.digest([values.freeze(feed) for feed in graph.feeds])
    if own != values.digest(kept["feeds"]):
        graph.feeds = [fitted_feed(graph.proto, values.thaw_arrays(one)) for one in kept["feeds"]]
        # They were right for this cell's inputs.
        graph.expected = []
    try:
        open_session(job, graph.path, "ORT_DISABLE_ALL")
    except Exception as error:
        cause = f"the baseline's file does not load here: {causes.describe(error)}"
        raise Verdict(Outcome.BLOCKED, cause) from error
    for key, level, session in _SESSIONS:
        if key not in kept:
            job.compared_with("the baseline, with the optimiser off")
            continue
        outputs = graph.frozen(graph.outputs(level))
        ours = f"this cell's {session}"
        graph.match_frozen(kept[key], outputs, compare.Sides("the baseline's", ours))
        if graph.expected:
            compare.conclude(job, graph.against_expected(outputs, ours))


def _model(job: Job, kept: dict[str, list[values.Value]]) -> None:
    from compatrix_sdk.models import ModelCase, tensors, weights

    case = ModelCase(job)
    model = case.model()
    own, theirs = weights(model), values.thaw(kept["weights"][0])
    if set(own) != set(theirs):
        cause = f"its weights have other names in the baseline, as {min(set(own) ^ set(theirs))}"
        raise Verdict(Outcome.BLOCKED, cause)
    if len(case.inputs) != len(kept["feeds"]):
        raise Verdict(Outcome.BLOCKED, "the case has another number of inputs in the baseline")
    _overwrite([own[name] for name in own], [theirs[name] for name in own])
    pairs = [(tensors(given), values.thaw(feed)) for given, feed in zip(case.inputs, kept["feeds"])]
    keeps_own = case.has_own_inputs and not all(_are_alike(*pair) for pair in pairs)
    if not keeps_own:
        for ours, recorded in pairs:
            _overwrite(ours, recorded)
    expected, outputs = kept["expected"], case.outputs(model)
    actual = [values.freeze(output) for output in outputs]

    def native(index: int) -> tuple[Any, Any]:
        return values.thaw(expected[index]), outputs[index]

    try:
        compare.agree(job, expected, actual, case.custom, native, lambda: case.rounding(model))
    except Verdict as verdict:
        if keeps_own and verdict.outcome is Outcome.MISMATCH:
            cause = f"its processor gives other inputs here, and {verdict}"
            raise Verdict(Outcome.MISMATCH, cause) from None
        raise


def _are_alike(ours: list[Any], theirs: list[Any]) -> bool:
    """But for rounding, as in the cache that an earlier step left."""
    if [one.shape for one in ours] != [one.shape for one in theirs]:
        return False
    for one, other in zip(ours, theirs):
        slack = 1e-4 if one.is_floating_point() else 0.0
        if not one.cpu().double().allclose(other.double(), rtol=slack, atol=slack):
            return False
    return True


def _overwrite(targets: list[Any], sources: list[Any]) -> None:
    """In place, which keeps each tensor's strides and device."""
    if [target.shape for target in targets] != [source.shape for source in sources]:
        raise Verdict(
            Outcome.BLOCKED, "the case's tensors have other shapes here than in the baseline"
        )
    for target, source in zip(targets, sources):
        if not target.is_quantized and not target.cpu().equal(source.to(target.dtype)):
            target.data.copy_(source)
