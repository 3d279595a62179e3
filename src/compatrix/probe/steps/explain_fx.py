"""Finds the fewest operators that a backend of torch.compile gets wrong."""

from __future__ import annotations

import copy
import re
import time

import torch

from .. import causes, compare, values
from ..explain import findings, fx
from ..explain.compiled import compilable
from ..explain.shrinking import shortest_prefix, shrunk
from ..job import Job

# Each experiment is a compilation. After this long, the smallest graph so far is the answer.
_SECONDS = 240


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


def run(job: Job) -> None:
    settings = findings.settings(job)
    case, backend = compilable(job, settings["kind"]), settings["backend"]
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
