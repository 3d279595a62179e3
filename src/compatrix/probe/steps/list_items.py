"""Lists a case's items."""

from __future__ import annotations

from compatrix_sdk import Job
from compatrix_sdk.items import leave_pickles, names_of


def run(job: Job) -> None:
    job.stage("run")
    names = leave_pickles(job) if job.data["pickle_items"] else names_of(job)
    job.tell({"listed": names})
