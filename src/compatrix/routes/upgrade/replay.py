"""Runs a case on the old environment's weights and inputs, and measures how far it moves."""

from __future__ import annotations

from compatrix_sdk import Job

from . import distances, subjects


def run(job: Job) -> None:
    expected = subjects.restore(job.received, "expected")
    subject = subjects.load(job, job.received)
    job.stage("run")
    actual = subject.outputs()
    job.measure(**distances.of(expected, actual))
    job.compared_with("the old environment")
    subject.match(expected, actual)
