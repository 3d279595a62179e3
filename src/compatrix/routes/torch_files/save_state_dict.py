"""Saves the model's state dict."""

from __future__ import annotations

import os

import torch

from compatrix_sdk import Job
from compatrix_sdk.exporting import leave_values
from compatrix_sdk.models import ModelCase


def run(job: Job) -> None:
    case = ModelCase(job)
    leave_values(job, case, case.outputs(case.model()))
    job.stage("export")
    torch.save(case.model().state_dict(), os.path.join(job.handover, "state_dict.pt"))
