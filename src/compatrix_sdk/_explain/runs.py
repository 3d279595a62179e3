"""Running a part of a graph in ONNX Runtime, and saying how two runs differ."""

from __future__ import annotations

import os
import re
from typing import Any

import onnx
import onnxruntime

from .. import compare, values
from ..job import Job
from ..sessions import as_leaf, open_session, run_session
from .cutting import Cutter, Part
from .forking import Ended, run_forked
from .shrinking import shortest_prefix

PLAIN = "ORT_DISABLE_ALL"


def run(job: Job, part: Part, level: str = PLAIN, verbose: bool = False, **keywords: Any) -> Ended:
    """Its value maps each output's name to the output."""

    def work() -> dict[str, Any]:
        path = os.path.join(job.cwd, ".part.onnx")
        onnx.save(part.model, path)
        if verbose:
            onnxruntime.set_default_logger_severity(0)
        session = open_session(job, path, level, **keywords)
        outputs = run_session(session, {k: values.leaf(v, k) for k, v in part.feed.items()})
        return dict(zip((one.name for one in part.model.graph.output), outputs))

    return run_forked(work)


def leaves(outputs: dict[str, Any]) -> list[values.Leaf]:
    found = []
    for name, output in outputs.items():
        nested = isinstance(output, (list, dict))
        found += values.freeze(output, name).leaves if nested else [as_leaf(output, name)]
    return found


def symptom(job: Job, expected: Ended, actual: Ended) -> str | None:
    """How `actual` goes wrong. Nothing can be said where `expected` did not run."""
    if expected.error or actual.error:
        return None if expected.error else actual.error
    want, got = leaves(expected.value), leaves(actual.value)
    if len(want) != len(got):
        return "the number of outputs differs"
    found = [one for pair in zip(want, got) for one in [compare.difference(job, *pair)] if one]
    return f"value: {max(found)[1]}" if found else None


def alike(one: str | None, other: str | None) -> bool:
    """Whether a smaller graph still fails in the same way, and not in a way of its own."""

    def kind(text: str) -> str:
        return "value" if text.startswith("value: ") else re.sub(r"[\d.]+", "#", text)[:120]

    return one is not None and other is not None and kind(one) == kind(other)


def record(job: Job, cutter: Cutter) -> tuple[int, str | None]:
    """Fill in the values of as many nodes as run. Returns their number, and the next's error."""

    def first(count: int) -> Ended:
        part = cutter.part(range(count), every_output=True)
        return run(job, part) if part else Ended(None, "an input is not a tensor", "")

    count, ended = len(cutter.nodes), first(len(cutter.nodes))
    error = ended.error
    if error:
        count = shortest_prefix(count, lambda n: first(n).error is not None, scan=0) - 1
        error, ended = first(count + 1).error, first(count)
    cutter.values = ended.value or {}
    return count, error
