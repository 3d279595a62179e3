"""Has the case write its files, in the maker."""

from __future__ import annotations

import os

from compatrix_sdk import Job, Outcome, Verdict, case


def run(job: Job) -> None:
    job.stage("export")
    module = case.load(job)
    case.seed()
    case.call(module.save, job.options, job.handover)
    if not os.listdir(job.handover):
        raise Verdict(Outcome.BLOCKED, "save() wrote nothing into its folder")
