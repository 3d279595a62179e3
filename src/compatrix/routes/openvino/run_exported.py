"""Runs an exported file on OpenVINO. It needs torch only for a compare() of the case."""

from __future__ import annotations

from compatrix_sdk import Job, values
from compatrix_sdk.serving import Exported

from .engine import run_file


def run(job: Job) -> None:
    exported = Exported(job)
    feeds = []
    for feed in exported.feeds():
        feeds.append({name: leaf.array for name, leaf in feed.items()})
    results = []
    for outputs in run_file(job, exported.path("model.onnx"), feeds):
        results.append([values.leaf(output, "") for output in outputs])
    exported.match(results)
