"""Runs a case in the baseline cell, and hands over its weights, inputs and outputs."""

from __future__ import annotations

import os

from compatrix_sdk import Job, compare, values


def run(job: Job) -> None:
    if job.kind == "graph":
        import onnx

        from compatrix_sdk.graphs import GraphCase

        graph = GraphCase(job)
        onnx.save(onnx.load(graph.path), os.path.join(job.handover, "model.onnx"))
        kept = {"feeds": [values.freeze(feed) for feed in graph.feeds]}
        kept["expected"] = graph.frozen(graph.reference())
    else:
        from compatrix_sdk.models import ModelCase, tensors, weights

        case = ModelCase(job)
        kept = {"feeds": [values.freeze(tensors(given)) for given in case.inputs]}
        kept["weights"] = [values.freeze(weights(case.model()))]
        kept["expected"] = [values.freeze(one) for one in case.outputs(case.model())]
    compare.require_evidence(kept["expected"])
    values.save(os.path.join(job.handover, "values"), kept)
