"""Running a part of a graph in ONNX Runtime, and saying how two runs differ."""

from __future__ import annotations

import os
import re
from typing import Any, Sequence

import onnx
import onnxruntime

from .. import compare, structure, values
from ..job import Job
from ..sessions import open_session, run_session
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
        outputs = run_session(session, part.feed)
        return steady_outputs(part, outputs)

    return run_forked(work)


def steady_outputs(part: Part, outputs: Sequence[Any]) -> dict[str, Any]:
    """By name, and without those that depend on chance, which would differ in any two runs."""
    random = structure.random_outputs(part.model, [part.feed])
    named = zip(part.model.graph.output, outputs)
    return {one.name: output for one, output in named if one.name not in random}


def leaves(outputs: dict[str, Any]) -> list[values.Leaf]:
    found = []
    for name, output in outputs.items():
        found += values.freeze(output, name).leaves
    return found


def symptom(job: Job, expected: Ended, actual: Ended) -> str | None:
    """How `actual` goes wrong. Nothing can be said where `expected` did not run."""
    if expected.error:
        return None
    if actual.error:
        return actual.error
    want, got = leaves(expected.value), leaves(actual.value)
    if len(want) != len(got):
        return "the number of outputs differs"
    found = []
    for pair in zip(want, got):
        difference = compare.difference(job, *pair)
        if difference:
            found.append(difference)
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
