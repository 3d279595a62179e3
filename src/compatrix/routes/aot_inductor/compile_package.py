"""Exports the model, and has AOTInductor compile it to a package."""

from __future__ import annotations

import os
from typing import Any

import torch

from compatrix_sdk import Job, Outcome, Verdict, compiling
from compatrix_sdk.exporting import Export, require_torch_export


def inductor_with(name: str) -> Any:
    compiling.require_dynamo()
    from torch import _inductor

    if not hasattr(_inductor, name):
        raise Verdict(Outcome.UNSUPPORTED, f"this torch has no torch._inductor.{name}")
    return _inductor


def run(job: Job) -> None:
    require_torch_export(job)
    inductor = inductor_with("aoti_compile_and_package")
    export = Export(job, avoid_ones=True, plain_outputs=True)
    program = export.program()
    job.stage("compile")
    path = os.path.join(job.handover, "model.pt2")
    with torch.no_grad(), compiling.working_compiler():
        inductor.aoti_compile_and_package(program, package_path=path)
    export.leave_values()
