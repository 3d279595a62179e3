"""Runs torch.compile with a backend that stops short of Inductor."""

from __future__ import annotations

from .. import compiling
from ..explain import findings
from ..explain.compiled import compilable
from ..job import Job


def run(job: Job) -> None:
    settings = findings.settings(job)
    case = compilable(job, settings["kind"])
    case.match(compiling.compiled(job, case.module, case.outputs, settings["backend"]))
