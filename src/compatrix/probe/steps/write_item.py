"""Has a case write one of its items out as a case of its own."""

from __future__ import annotations

from compatrix_sdk import Job, case
from compatrix_sdk._explain import findings


def run(job: Job) -> None:
    route = findings.settings(job)["route"]
    source = case.call(case.load(job).standalone, job.options)
    needs = ["torch"] if job.kind == "model" else ["numpy", "onnx"]
    findings.leave_case(job, [*findings.header(job, needs, [route], [], job.item), source.strip()])
    findings.leave(job, {"where": None, "text": ""})
