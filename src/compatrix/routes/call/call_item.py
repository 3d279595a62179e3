"""Calls an item that is a function, or else the case's check() with the item."""

from __future__ import annotations

import inspect

from compatrix_sdk import Job, Outcome, Verdict, case


def run(job: Job) -> None:
    job.stage("run")
    case.seed()
    options = dict(job.options)
    item = options.pop("item")
    if callable(item):
        answer = item()
    elif hasattr(case.load(job), "check"):
        answer = case.call(case.load(job).check, options, item)
    else:
        raise Verdict(Outcome.BLOCKED, "the item is no function, and the case has no check(item)")
    if inspect.isgenerator(answer) or inspect.iscoroutine(answer):
        raise Verdict(Outcome.BLOCKED, "it is a generator or a coroutine, so its body did not run")
    case.require_not_false(answer, "it")
