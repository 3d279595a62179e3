"""Runs the file in the baseline cell, and hands on its outputs."""

from __future__ import annotations

import os

from compatrix_sdk import Job, values
from compatrix_sdk.files import FileCase


def run(job: Job) -> None:
    values.save(os.path.join(job.handover, "values"), {"expected": FileCase(job).outputs()})
