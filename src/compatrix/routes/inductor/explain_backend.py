"""Runs the model on one backend of torch.compile, or reduces its graph."""

from __future__ import annotations

from compatrix_sdk import Job
from compatrix_sdk._explain import backends, findings
from compatrix_sdk.models import ModelCase


def run(job: Job) -> None:
    settings = findings.settings(job)
    case = ModelCase(job)
    expected = case.outputs(case.model())
    compilable = backends.Compilable(
        case.model(), case.outputs, lambda actual: case.match(expected, actual)
    )
    backends.experiment(job, compilable, settings)
