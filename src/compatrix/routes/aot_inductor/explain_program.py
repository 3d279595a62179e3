"""Runs the very program that AOTInductor is given, without compiling it."""

from __future__ import annotations

from compatrix_sdk import Job
from compatrix_sdk.exporting import Export
from compatrix_sdk.serving import Exported


def run(job: Job) -> None:
    export = Export(job, avoid_ones=True, plain_outputs=True)
    module = export.program().module()
    export.leave_values()
    job.received = job.handover
    Exported(job).match_module(module)
