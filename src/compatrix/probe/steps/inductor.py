"""Compares torch.compile with eager mode."""

from __future__ import annotations

from .. import compiling
from ..job import Job
from ..models import Subject

warm = compiling.warm


def run(job: Job) -> None:
    subject = Subject(job)
    expected = subject.outputs(subject.model())
    subject.match(expected, compiling.compiled(job, subject.model(), subject.outputs))
