"""Calls the case's check() with an item, or else the item itself."""

from __future__ import annotations

import inspect
import unittest

from compatrix_sdk import Job, Outcome, Verdict, case


def run(job: Job) -> None:
    job.stage("run")
    case.seed()
    options = dict(job.options)
    item = options.pop("item")
    if hasattr(case.load(job), "check"):
        answer = case.call(case.load(job).check, options, item)
    elif callable(item) and not isinstance(item, (type, unittest.TestCase, unittest.TestSuite)):
        # Calling one of those raises nothing, whatever its tests find.
        answer = item()
    else:
        raise Verdict(Outcome.BLOCKED, "the item is no function, and the case has no check(item)")
    if inspect.isgenerator(answer) or inspect.iscoroutine(answer):
        raise Verdict(Outcome.BLOCKED, "it is a generator or a coroutine, so its body did not run")
    case.require_not_false(answer, "it")
