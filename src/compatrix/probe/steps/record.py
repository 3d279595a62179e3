"""Runs a case in the baseline cell, and hands over its weights, inputs and outputs."""

from __future__ import annotations

import os
from typing import Any

from .. import compare, values
from ..job import Job


def weights(model: Any) -> dict[str, Any]:
    """Parameters, buffers, and tensors that are kept as plain attributes."""
    import torch

    found = {**dict(model.named_parameters()), **dict(model.named_buffers())}
    for prefix, module in model.named_modules():
        found.update({f"{prefix}.{k}": v for k, v in vars(module).items() if torch.is_tensor(v)})
    return found


def run(job: Job) -> None:
    if job.data["kind"] == "graph":
        import onnx

        from ..graphs import Graph

        graph = Graph(job)
        onnx.save(onnx.load(graph.path), os.path.join(job.handover, "model.onnx"))
        kept = {"feeds": [values.freeze(feed) for feed in graph.feeds]}
        kept["expected"] = graph.frozen(graph.reference())
    else:
        from ..models import Subject, tensors

        subject = Subject(job)
        kept = {"feeds": [values.freeze(tensors(given)) for given in subject.inputs]}
        kept["weights"] = [values.freeze(weights(subject.model()))]
        kept["expected"] = [values.freeze(one) for one in subject.outputs(subject.model())]
    compare.require_evidence(kept["expected"])
    values.save(os.path.join(job.handover, "values"), kept)
