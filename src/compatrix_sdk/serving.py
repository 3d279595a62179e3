"""The serving side of an export: the maker's inputs, and the outputs that the file has to give."""

from __future__ import annotations

import os
from typing import Any, Callable, Sequence

from . import case, compare, rounding, values
from .job import Job, Verdict
from .outcome import Outcome


class Exported:
    """What `Export.leave_values` handed on. It needs torch only where it is asked for tensors."""

    def __init__(self, job: Job) -> None:
        self.job = job
        stored = values.restore(self.path("values"))
        self.expected = stored["expected"]
        self._feeds = stored["feeds"]
        self._rounding = rounding.thawed(stored.get("rounding", []))
        job.tell({"inputs": "given"})

    def path(self, name: str) -> str:
        return os.path.join(self.job.received, name)

    def feeds(self) -> list[dict[str, values.Leaf]]:
        """For each input, its tensors in order, by the names that an ONNX file has for them."""
        feeds = []
        for feed in self._feeds:
            feeds.append({name: feed.leaves[index] for name, index in feed.shape.items()})
        return feeds

    def tensors(self) -> list[list[Any]]:
        """The same as torch tensors, on the job's device."""
        feeds = []
        for feed in self._feeds:
            feeds.append([tensor.to(self.job.device) for tensor in values.thaw(feed).values()])
        return feeds

    def match_module(self, module: Callable[..., Any]) -> None:
        """Run a loaded torch module on each input, and compare."""
        import torch

        self.job.stage("run")
        results = []
        for feed in self.tensors():
            case.seed(2)
            with torch.no_grad():
                results.append(values.freeze(module(*feed)).leaves)
        self.match(results)

    def match(self, results: Sequence[Sequence[values.Leaf]]) -> None:
        """A file's outputs have lost their containers, so they are paired by position."""
        self.job.stage("match")
        self.job.compared_with("eager mode")
        actual = []
        for number, (want, outputs) in enumerate(zip(self.expected, results), 1):
            actual.append(values.Value(want.shape, _lined_up(want.leaves, outputs, number)))
        custom = case.load(self.job).compare if os.path.exists(self.path("custom")) else None

        def native(index: int) -> tuple[Any, Any]:
            return values.thaw(self.expected[index]), values.thaw(actual[index])

        compare.agree(self.job, self.expected, actual, custom, native, lambda: self._rounding)
        surplus = len(results[0]) - len(self.expected[0].leaves)
        if surplus > 0:
            cause = "the file also gives sizes, as a trace makes tensors of them"
            raise Verdict(Outcome.FAIL, f"{cause}; its other outputs are right")
        if surplus < 0:
            raise Verdict(Outcome.FAIL, "the file lacks the model's text; its numbers are right")


def _lined_up(
    expected: Sequence[values.Leaf], outputs: Sequence[values.Leaf], number: int
) -> list[values.Leaf]:
    """The file's output for each expected one. A trace drops text, and can add sizes."""
    remaining, leaves = list(outputs), []
    surplus = len(outputs) - len(expected)
    for want in expected:
        while surplus > 0 and _is_size(remaining[0]) and not _is_size(want):
            del remaining[0]
            surplus -= 1
        if surplus < 0 and want.array.dtype.kind == "U":
            leaves.append(want)
            surplus += 1
        elif remaining:
            leaves.append(remaining.pop(0)._replace(path=want.path))
    if surplus < 0 or not all(map(_is_size, remaining)):
        counts = f"{len(outputs)} outputs, where the reference has {len(expected)}"
        raise Verdict(Outcome.MISMATCH, f"the file gives {counts} on input {number}")
    return leaves


def _is_size(leaf: values.Leaf) -> bool:
    return bool(leaf.array.dtype == "int64" and not leaf.array.ndim)
