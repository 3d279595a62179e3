"""Lists a case's items."""

from __future__ import annotations

from compatrix_sdk import Job
from compatrix_sdk.items import names_of


def run(job: Job) -> None:
    job.stage("run")
    job.tell({"listed": names_of(job)})
