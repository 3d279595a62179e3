"""Compares torch.compile with eager mode."""

from __future__ import annotations

from compatrix_sdk import Job, compiling
from compatrix_sdk.models import ModelCase

warm = compiling.warm


def run(job: Job) -> None:
    case = ModelCase(job)
    expected = case.outputs(case.model())
    job.compared_with("eager mode")
    case.match(expected, compiling.compiled(job, case.model(), case.outputs))
