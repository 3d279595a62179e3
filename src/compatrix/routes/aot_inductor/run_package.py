"""Loads and runs a compiled package, without the case's code."""

from __future__ import annotations

from compatrix_sdk import Job
from compatrix_sdk.models import require_device
from compatrix_sdk.serving import Exported

from .compile_package import inductor_with


def run(job: Job) -> None:
    exported = Exported(job)
    job.stage("load")
    require_device(job)
    inductor = inductor_with("aoti_load_package")
    exported.match_module(inductor.aoti_load_package(exported.path("model.pt2")))
