"""Finds whether an exported file is wrong, or ONNX Runtime is wrong about it."""

from __future__ import annotations

import os
from typing import Any

import onnx

from compatrix_sdk import Job, compare, values
from compatrix_sdk._explain import findings, locating, runs
from compatrix_sdk._explain.cutting import Part
from compatrix_sdk._explain.forking import Ended, run_forked


def run(job: Job) -> None:
    stored = values.restore(os.path.join(job.received, "values"))
    model = onnx.load(os.path.join(job.received, "model.onnx"))
    names = {one.name for one in model.graph.input}
    for number, (given, want) in enumerate(zip(stored["feeds"], stored["expected"]), 1):
        feed = {name: given.leaves[n].array for name, n in given.shape.items() if name in names}
        finding = _on_input(job, Part(model, feed), want, number)
        if finding:
            findings.leave(job, finding)
            return
    text = "the file agrees with eager mode by the usual tolerances; only compare() objects"
    findings.leave(job, {"where": None, "text": text})


def _differs(job: Job, want: values.Value, ended: Ended) -> bool:
    if ended.error:
        return True
    got = runs.leaves(ended.value)
    return len(got) != len(want.leaves) or any(
        compare.difference(job, *pair) for pair in zip(want.leaves, got)
    )


def _on_input(job: Job, whole: Part, want: values.Value, number: int) -> dict[str, Any] | None:
    plain = runs.run(job, whole)
    if not _differs(job, want, plain):
        wrong = _differs(job, want, runs.run(job, whole, "ORT_ENABLE_ALL"))
        return locating.in_optimiser(job, *whole) if wrong else None
    steps = [f"input {number}: the file differs from eager mode even with no optimiser"]
    second = run_forked(lambda: locating.reference(whole))
    if plain.error:
        finding = locating.in_loading(job, *whole)
    elif not _differs(job, want, second):
        steps.append("onnx's reference implementation agrees with eager mode")
        finding = locating.in_kernel(job, *whole)
    elif second.error or runs.symptom(job, second, plain):
        text = "either the exporter or a kernel of ONNX Runtime is wrong, and not the optimiser"
        steps.append(f"onnx's reference implementation: {second.error or 'agrees with neither'}")
        finding = {"where": "exporter or kernel", "text": text}
    else:
        steps.append("onnx's reference implementation agrees with ONNX Runtime")
        operators = list(dict.fromkeys(node.op_type for node in whole.model.graph.node))
        text = "the exporter wrote a graph that computes something else"
        text += f" ({', '.join(operators)})" if len(operators) < 7 else ""
        finding = {"where": "exporter", "operators": operators, "text": text}
    finding = finding or {"where": None, "text": "no one node stands out"}
    return {**finding, "input": number, "steps": [*steps, *finding.get("steps", [])]}
