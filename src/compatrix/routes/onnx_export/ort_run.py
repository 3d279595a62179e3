"""Runs an exported file in ONNX Runtime. It needs torch only for a compare() of the case."""

from __future__ import annotations

import os
from typing import Any, Iterator

from compatrix_sdk import Job, Outcome, Verdict, case, compare, values
from compatrix_sdk.sessions import as_leaf, open_session, run_session


def run(job: Job) -> None:
    stored = values.restore(os.path.join(job.received, "values"))
    session = open_session(job, os.path.join(job.received, "model.onnx"))
    job.stage("run")
    results = [
        list(_flat(run_session(session, {k: feed.leaves[n] for k, n in feed.shape.items()})))
        for feed in stored["feeds"]
    ]
    job.stage("match")
    job.compared_with("eager mode")
    expected, actual = stored["expected"], []
    for number, (want, outputs) in enumerate(zip(expected, results), 1):
        if len(outputs) != len(want.leaves):
            counts = f"{len(outputs)} outputs, where the reference has {len(want.leaves)}"
            raise Verdict(Outcome.MISMATCH, f"the file gives {counts} on input {number}")
        leaves = [as_leaf(output, leaf.path) for output, leaf in zip(outputs, want.leaves)]
        actual.append(values.Value(want.shape, leaves))
    custom = (
        case.load(job).compare if os.path.exists(os.path.join(job.received, "custom")) else None
    )
    compare.agree(
        job, expected, actual, custom, lambda n: (values.thaw(expected[n]), values.thaw(actual[n]))
    )


def _flat(outputs: list[Any]) -> Iterator[Any]:
    for output in outputs:
        if isinstance(output, list):
            yield from _flat(output)
        elif output is not None:
            yield output
