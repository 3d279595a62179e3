"""Runs the converted graph on one backend of torch.compile, or reduces it."""

from __future__ import annotations

from functools import partial

from compatrix_sdk import Job
from compatrix_sdk._explain import backends, findings
from compatrix_sdk.graphs import GraphCase

from .convert import convert, outputs


def run(job: Job) -> None:
    settings = findings.settings(job)
    graph = GraphCase(job)
    match = partial(graph.match, graph.reference())
    compilable = backends.Compilable(convert(graph), partial(outputs, graph), match)
    backends.experiment(job, compilable, settings)
