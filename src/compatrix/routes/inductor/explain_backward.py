"""Compares gradients on one backend of torch.compile."""

from __future__ import annotations

from compatrix_sdk import Job
from compatrix_sdk._explain import findings

from .backward import check


def run(job: Job) -> None:
    settings = findings.settings(job)
    if settings.get("reduce"):
        findings.leave(job, {"where": None, "text": "a backward graph is not reduced any further"})
    else:
        check(job, settings["backend"])
