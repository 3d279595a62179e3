"""Compares the program that torch.export makes with eager mode."""

from __future__ import annotations

import copy

import torch

from compatrix_sdk import Job, Outcome, Verdict, case, compiling
from compatrix_sdk.exporting import Export


def warm() -> None:
    torch.export.export(torch.nn.Sequential(torch.nn.ReLU()), (torch.ones(2),))


def run(job: Job) -> None:
    if not hasattr(getattr(torch, "export", None), "export"):
        job.stage("export")
        raise Verdict(Outcome.UNSUPPORTED, "this torch has no torch.export")
    export = Export(job, avoid_ones=True)
    compiling.require_dynamo()
    shapes = export.dynamic_shapes()
    keywords = {"dynamic_shapes": shapes} if shapes else {}
    with torch.no_grad():
        module = torch.export.export(export.model, export.arguments, **keywords).module()
        job.stage("run")
        actual = []
        for feed in export.feeds:
            case.seed(2)
            actual.append(copy.deepcopy(module(*copy.deepcopy(feed))))
    job.compared_with("eager mode")
    export.case.match(export.expected, actual)
