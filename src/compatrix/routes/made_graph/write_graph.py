"""Builds a graph case, and hands on its graph, inputs and expected outputs."""

from __future__ import annotations

from compatrix_sdk import Job
from compatrix_sdk.graphs import GraphCase


def run(job: Job) -> None:
    GraphCase(job).hand_over()
