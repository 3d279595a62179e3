"""Finds the TracerWarning whose value would have been another on the input that fails."""

from __future__ import annotations

import copy
import linecache

from compatrix_sdk import Job
from compatrix_sdk._explain import findings, tracing
from compatrix_sdk.exporting import Export


def run(job: Job) -> None:
    number = findings.settings(job)["input"]
    export = Export(job, avoid_ones=False)
    first, failing = tuple(export.feeds[0]), tuple(export.feeds[number - 1])
    # Each trace gets its own copy, since a forward pass may leave state behind.
    warned = tracing.trace(*copy.deepcopy((export.model, first)))
    traced = tracing.decisions(*copy.deepcopy((export.model, first)))
    wanted = tracing.decisions(*copy.deepcopy((export.model, failing)))
    for baked, other in zip(traced, wanted):
        if baked[:2] != other[:2]:
            break
        if baked.value != other.value and baked[:2] in warned:
            place = f"{tracing.short(baked.file)}:{baked.line}"
            code = linecache.getline(baked.file, baked.line).strip()
            values = f"{baked.value!r:.60}, where input {number} needs {other.value!r:.60}"
            findings.leave(
                job,
                {
                    "where": "trace",
                    "warning": {"place": place, "code": code, "message": warned[baked[:2]]},
                    "text": f"the trace baked in `{code}` ({place}) as {values}",
                    "steps": [f"{place}: TracerWarning: {warned[baked[:2]]}"],
                },
            )
            return
    findings.leave(job, {"where": None, "text": "no TracerWarning's value differs"})
