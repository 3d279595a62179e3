"""Runs a case on the baseline cell's very weights and inputs, and compares the outputs."""

from __future__ import annotations

import os
from typing import Any

from compatrix_sdk import Job, Outcome, Verdict, causes, compare, values


def run(job: Job) -> None:
    kept = values.restore(os.path.join(job.received, "values"))
    job.compared_with("the baseline")
    if job.kind == "graph":
        _graph(job, kept)
    else:
        _model(job, kept)


def _graph(job: Job, kept: dict[str, list[values.Value]]) -> None:
    from compatrix_sdk.graphs import GraphCase
    from compatrix_sdk.sessions import open_session

    graph = GraphCase(job)
    graph.path = os.path.join(job.received, "model.onnx")
    graph.feeds = [{k: f.leaves[n].array for k, n in f.shape.items()} for f in kept["feeds"]]
    try:
        open_session(job, graph.path, "ORT_DISABLE_ALL")
    except Exception as error:
        cause = f"the baseline's file does not load here: {causes.describe(error)}"
        raise Verdict(Outcome.BLOCKED, cause) from error
    graph.match_frozen(kept["expected"], graph.frozen(graph.reference()))


def _model(job: Job, kept: dict[str, list[values.Value]]) -> None:
    from compatrix_sdk.models import ModelCase, tensors, weights

    case = ModelCase(job)
    model = case.model()
    own, theirs = weights(model), values.thaw(kept["weights"][0])
    if set(own) != set(theirs) or len(case.inputs) != len(kept["feeds"]):
        raise Verdict(
            Outcome.BLOCKED, "the case has other weights or inputs here than in the baseline"
        )
    _overwrite([own[name] for name in own], [theirs[name] for name in own])
    for given, feed in zip(case.inputs, kept["feeds"]):
        _overwrite(tensors(given), values.thaw(feed))
    expected, outputs = kept["expected"], case.outputs(model)
    actual = [values.freeze(output) for output in outputs]
    compare.agree(
        job, expected, actual, case.custom, lambda n: (values.thaw(expected[n]), outputs[n])
    )


def _overwrite(targets: list[Any], sources: list[Any]) -> None:
    """In place, which keeps each tensor's strides and device."""
    if [target.shape for target in targets] != [source.shape for source in sources]:
        raise Verdict(
            Outcome.BLOCKED, "the case's tensors have other shapes here than in the baseline"
        )
    for target, source in zip(targets, sources):
        if not target.is_quantized and not target.cpu().equal(source.to(target.dtype)):
            target.data.copy_(source)
