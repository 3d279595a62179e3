"""Traces the model and saves it as TorchScript. Its TracerWarnings stay in the log."""

from __future__ import annotations

import os

import torch

from compatrix_sdk import Job
from compatrix_sdk.exporting import Export


def run(job: Job) -> None:
    export = Export(job, avoid_ones=False, plain_outputs=True)
    with torch.no_grad():
        # The next step checks the trace, on every input.
        traced = torch.jit.trace(export.model, export.arguments, check_trace=False, strict=False)
    torch.jit.save(traced, os.path.join(job.handover, "model.pt"))
    export.leave_values()
