"""Loads and runs an exported program, without the case's code."""

from __future__ import annotations

from compatrix_sdk import Job
from compatrix_sdk.models import load_program
from compatrix_sdk.serving import Exported


def run(job: Job) -> None:
    exported = Exported(job)
    exported.match_module(load_program(job, exported.path("model.pt2")).module())
