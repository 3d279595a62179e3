"""Finds the node at which ONNX Runtime and onnx's reference implementation part."""

from __future__ import annotations

from compatrix_sdk import Job
from compatrix_sdk._explain import findings, locating
from compatrix_sdk.graphs import GraphCase


def run(job: Job) -> None:
    finding = locating.first_of([locating.in_kernel], GraphCase(job))
    text = "at no one node does ONNX Runtime part from onnx's reference implementation"
    findings.leave(job, finding or {"where": None, "text": text})
