"""Loads and runs a TorchScript file, without the case's code."""

from __future__ import annotations

import torch

from compatrix_sdk import Job
from compatrix_sdk.models import require_device
from compatrix_sdk.serving import Exported


def run(job: Job) -> None:
    exported = Exported(job)
    job.stage("load")
    require_device(job)
    exported.match_module(torch.jit.load(exported.path("model.pt")))
