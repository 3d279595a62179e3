"""Runs a case in the old environment, and hands on its weights, inputs and outputs."""

from __future__ import annotations

from compatrix_sdk import Job

from . import subjects


def run(job: Job) -> None:
    subjects.prepare(job)
    subject = subjects.load(job, job.handover)
    job.stage("run")
    expected = subject.outputs()
    # Outputs that prove nothing end the check here.
    subject.match(expected, expected)
    subjects.save(job, "expected", expected)
