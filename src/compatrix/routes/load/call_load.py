"""Has the case read the maker's files, in the cell."""

from __future__ import annotations

import shutil

from compatrix_sdk import Job, Outcome, Verdict, case


def run(job: Job) -> None:
    job.stage("load")
    module = case.load(job)
    # Other cells get the same files, and a loader may write beside them.
    folder = job.cwd / ".saved"
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(job.received, folder)
    case.seed()
    job.compared_with("load()")
    answer = case.call(module.load, job.options, folder)
    # What was loaded may well be returned, so only verdicts count, and no array or dict of data.
    is_data = isinstance(answer, dict) or getattr(answer, "ndim", 0) > 0
    if not is_data and case.says_no(answer):
        raise Verdict(Outcome.FAIL, f"load() returned {answer!r}")
