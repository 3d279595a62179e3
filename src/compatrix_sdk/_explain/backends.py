"""Tries one backend of torch.compile, and finds the fewest operators that it gets wrong."""

from __future__ import annotations

import copy
import re
import time
from typing import Any, Callable, NamedTuple

import torch

from .. import causes, compare, compiling, values
from ..job import Job
from . import findings, fx
from .shrinking import shortest_prefix, shrunk

# Each experiment is a compilation. After this long, the smallest graph so far is the answer.
_SECONDS = 240


class Compilable(NamedTuple):
    module: Any
    #: Runs a module on the case's inputs.
    outputs: Callable[[Any], Any]
    #: Raises unless these outputs agree with the reference.
    match: Callable[[Any], None]


def _symptom(job: Job, piece: fx.Piece | None, backend: str) -> str | None:
    if piece is None:
        return None
    torch._dynamo.reset()
    with torch.no_grad():
        try:
            torch.manual_seed(2)
            want = values.freeze(piece.module(*copy.deepcopy(piece.arguments)))
        except Exception:
            return None
        try:
            compiled = torch.compile(piece.module, backend=backend, dynamic=False)
            torch.manual_seed(2)
            got = values.freeze(compiled(*copy.deepcopy(piece.arguments)))
        except Exception as error:
            return re.sub(r"\d+", "#", causes.describe(error))[:60]
    pairs = zip(want.leaves, got.leaves)
    return "other values" if any(compare.difference(job, *pair) for pair in pairs) else None


def experiment(job: Job, case: Compilable, settings: dict[str, Any]) -> None:
    """Run the case on one backend; or with `reduce`, look for what that backend gets wrong."""
    backend = settings["backend"]
    if not settings.get("reduce"):
        case.match(compiling.compiled(job, case.module, case.outputs, backend))
        return
    for piece in fx.capture(case.module, case.outputs):
        whole = _symptom(job, piece, backend)
        if whole and _reduce(job, fx.Cutter(piece), backend, whole):
            return
    findings.leave(job, {"where": None, "text": "no captured graph shows it with fixed sizes"})


def _reduce(job: Job, cutter: fx.Cutter, backend: str, whole: str) -> bool:
    deadline, nodes = time.monotonic() + _SECONDS, cutter.nodes

    def shows(kept: list[object]) -> bool:
        return time.monotonic() < deadline and _symptom(job, cutter.part(kept), backend) == whole

    if not shows(nodes):
        return False
    kept = shrunk(nodes[: shortest_prefix(len(nodes), lambda n: shows(nodes[:n]), scan=0)], shows)
    operators, piece = [fx.operator(node) for node in kept], cutter.part(kept)
    assert piece is not None
    shown = " → ".join(operators) if len(operators) < 9 else f"{len(operators)} operators"
    fx.write(job, piece, f"torch.compile with backend={backend} goes wrong on {shown}")
    late = ", when time ran out" if time.monotonic() > deadline else ""
    steps = [f"smallest graph: {shown} ({len(kept)} of {len(nodes)} operators{late})"]
    finding = {"where": backend, "operators": operators, "steps": steps}
    findings.leave(job, {**finding, "text": f"it takes only {shown}"})
    return True
