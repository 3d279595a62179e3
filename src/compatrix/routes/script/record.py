"""Runs a script in the other environment, and hands on what it prints."""

from __future__ import annotations

import json

from compatrix_sdk import Job

from . import capture, printed


def run(job: Job) -> None:
    job.stage("run")
    outputs = [capture.stdout_of(job)]
    if printed.numbers_in(outputs[0]):
        # To see which of them differ from run to run.
        outputs.append(capture.stdout_of(job))
    kept = {"outputs": outputs, "versions": capture.versions()}
    (job.handover / "printed.json").write_text(json.dumps(kept))
