"""Runs the model twice. Unless it agrees with itself, nothing can be compared with it."""

from __future__ import annotations

from ..job import Job, Verdict
from ..models import Subject


def warm() -> None:
    """Importing this module has imported torch."""


def run(job: Job) -> None:
    subject = Subject(job)
    first, second = subject.outputs(subject.model()), subject.outputs(subject.model())
    try:
        subject.match(first, second)
    except Verdict as verdict:
        if verdict.outcome != "mismatch":
            raise
        raise Verdict("mismatch", f"two seeded eager runs disagree: {verdict}") from verdict
