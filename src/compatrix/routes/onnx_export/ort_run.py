"""Runs an exported file in ONNX Runtime. It needs torch only for a compare() of the case."""

from __future__ import annotations

from typing import Any, Iterator

from compatrix_sdk import Job, values
from compatrix_sdk.serving import Exported
from compatrix_sdk.sessions import open_session, run_session


def run(job: Job) -> None:
    exported = Exported(job)
    session = open_session(job, exported.path("model.onnx"))
    job.stage("run")
    results = []
    for feed in exported.feeds():
        results.append([values.leaf(output, "") for output in _flat(run_session(session, feed))])
    exported.match(results)


def _flat(outputs: list[Any]) -> Iterator[Any]:
    for output in outputs:
        if isinstance(output, list):
            yield from _flat(output)
        elif output is not None:
            yield output
