"""Builds the model from the case's code, loads the maker's state dict into it, and runs it."""

from __future__ import annotations

import torch

from compatrix_sdk import Job, values
from compatrix_sdk.models import ModelCase
from compatrix_sdk.serving import Exported

# With the maker's seed the weights would be right before anything was loaded.
_ANOTHER_SEED = 3


def run(job: Job) -> None:
    exported = Exported(job)
    case = ModelCase(job)
    case.use_inputs(exported.tensors())
    model = case.build(_ANOTHER_SEED)
    job.stage("load")
    # With this torch's own default for weights_only, which is what a user's call gets.
    model.load_state_dict(torch.load(exported.path("state_dict.pt")))
    job.stage("run")
    exported.match([values.freeze(output).leaves for output in case.outputs(model)])
