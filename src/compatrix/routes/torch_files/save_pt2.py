"""Saves the program that torch.export makes."""

from __future__ import annotations

import os

import torch

from compatrix_sdk import Job, Outcome, Verdict
from compatrix_sdk.exporting import Export, require_torch_export


def run(job: Job) -> None:
    require_torch_export(job)
    if not hasattr(torch.export, "save"):
        raise Verdict(Outcome.UNSUPPORTED, "this torch has no torch.export.save")
    export = Export(job, avoid_ones=True, plain_outputs=True)
    torch.export.save(export.program(), os.path.join(job.handover, "model.pt2"))
    export.leave_values()
