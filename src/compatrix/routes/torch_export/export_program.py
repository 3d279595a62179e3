"""Compares the program that torch.export makes with eager mode."""

from __future__ import annotations

import copy

import torch

from compatrix_sdk import Job, case
from compatrix_sdk.exporting import Export, require_torch_export


def warm() -> None:
    torch.export.export(torch.nn.Sequential(torch.nn.ReLU()), (torch.ones(2),))


def run(job: Job) -> None:
    require_torch_export(job)
    export = Export(job, avoid_ones=True)
    with torch.no_grad():
        module = export.program().module()
        job.stage("run")
        actual = []
        for feed in export.feeds:
            case.seed(2)
            actual.append(copy.deepcopy(module(*copy.deepcopy(feed))))
    job.compared_with("eager mode")
    export.case.match(export.expected, actual)
