"""Compares the program that torch.export makes with eager mode."""

from __future__ import annotations

import copy

import torch

from .. import case, compiling
from ..exporting import Export
from ..job import Job, Verdict


def warm() -> None:
    torch.export.export(torch.nn.Sequential(torch.nn.ReLU()), (torch.ones(2),))


def run(job: Job) -> None:
    if not hasattr(getattr(torch, "export", None), "export"):
        job.stage("export")
        raise Verdict("unsupported", "this torch has no torch.export")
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
    export.subject.match(export.expected, actual)
