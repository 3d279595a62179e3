"""The first node of an ONNX graph that goes wrong, and the fewest nodes that show it."""

from __future__ import annotations

from typing import Any, Callable, Optional, Sequence

import onnx

from .. import onnx_reference
from ..graphs import GraphCase
from ..job import Job
from . import optimiser, runs, writing
from .cutting import Cutter, Part, title
from .forking import run_forked
from .shrinking import shortest_prefix, shrunk

#: Says how a part goes wrong, if it does.
Test = Callable[[Part], Optional[str]]
#: Looks for one kind of fault in a model, on one set of inputs.
Search = Callable[[Job, Any, Any], Any]


def first_of(searches: Sequence[Search], graph: GraphCase) -> dict[str, Any] | None:
    model = onnx.load(graph.path)
    for search in searches:
        for feed in graph.feeds:
            finding: dict[str, Any] | None = search(graph.job, model, feed)
            if finding:
                return finding
    return None


def reduce(cutter: Cutter, test: Test, count: int) -> tuple[Part, dict[str, Any]] | None:
    """None if the first `count` nodes, cut out of their model, show nothing."""

    def seen(kept: list[int]) -> str | None:
        part = cutter.part(kept)
        return test(part) if part else None

    whole = seen(list(range(count)))
    if whole is None:
        return None

    def shows(indices: list[int]) -> bool:
        return runs.alike(seen(indices), whole)

    length = shortest_prefix(count, lambda n: shows(list(range(n))))
    kept = shrunk(range(length), shows)
    part, node = cutter.part(kept), cutter.nodes[length - 1]
    assert part is not None
    operators = [cutter.nodes[index].op_type for index in kept]
    detail = (seen(kept) or whole).replace("value: ", "", 1)
    return part, {
        "node": {"name": node.name, "op": node.op_type, "outputs": list(node.output)},
        "operators": operators,
        "steps": [
            f"first node that goes wrong: {title(node)}, number {length} of {len(cutter.nodes)}",
            f"smallest graph: {' → '.join(operators)}: {detail}",
        ],
    }


def in_optimiser(job: Job, model: Any, feed: dict[str, Any]) -> dict[str, Any] | None:
    whole, steps = Part(model, feed), [f"{runs.PLAIN}: the reference"]
    expected = runs.run(job, whole)
    for level in optimiser.levels():
        found = runs.symptom(job, expected, runs.run(job, whole, level))
        steps.append(f"{level}: {'agrees' if found is None else 'differs'}")
        if found:
            break
    else:
        return None

    def test(part: Part) -> str | None:
        return runs.symptom(job, runs.run(job, part), runs.run(job, part, level))

    cutter = Cutter(model, feed)
    part, finding = reduce(cutter, test, runs.record(job, cutter)[0]) or (whole, {"steps": []})
    steps += finding["steps"]
    own_passes = optimiser.guilty_passes(job, part, level)
    passes = _confirmed(job, whole, own_passes, steps)
    before = [node.op_type for node in part.model.graph.node]
    after = optimiser.optimised_operators(job, part, level)
    text = f"ONNX Runtime's optimiser causes it from {level} on"
    if passes:
        text += f", in {' and '.join(passes)}"
    if "node" in finding and passes != own_passes:
        # The smallest graph shows one difference, and the whole graph has more.
        text += f"; one difference is at {' + '.join(before)}"
    elif "node" in finding and after is not None and after != before:
        text += f", which turns {' + '.join(before)} into {' + '.join(after) or 'nothing'}"
    elif "node" in finding:
        text += f", on {' + '.join(before)}"
    writing.write(job, part, ["ort-optimized"], text)
    more = {"where": "optimiser", "level": level, "passes": passes, "optimised": after}
    return {**finding, **more, "text": text, "steps": steps}


def _confirmed(job: Job, whole: Part, passes: list[str], steps: list[str]) -> list[str]:
    """Passes are blamed only if the whole graph's default session is right without them."""
    if not passes:
        return []
    cured = runs.run(job, whole, "ORT_ENABLE_ALL", disabled_optimizers=set(passes))
    if runs.symptom(job, runs.run(job, whole), cured):
        steps.append(f"with disabled_optimizers={passes}, the whole graph still differs")
        passes = optimiser.guilty_passes(job, whole, "ORT_ENABLE_ALL")
    if passes:
        steps.append(f"with disabled_optimizers={passes}, the whole graph agrees")
    else:
        steps.append("no set of passes was found without which it agrees")
    return passes


def in_loading(job: Job, model: Any, feed: dict[str, Any]) -> dict[str, Any] | None:
    """For a graph that does not run even with no optimiser."""
    error = runs.run(job, Part(model, feed)).error
    if not error:
        return None
    if "IR version" in error or "is under development" in error:
        return {"where": "runtime", "text": "ONNX Runtime refuses the file's IR or opset version"}
    cutter = Cutter(model, feed)
    count = min(runs.record(job, cutter)[0] + 1, len(cutter.nodes))
    reduced = reduce(cutter, lambda part: runs.run(job, part).error, count)
    if not reduced:
        return {"where": "runtime", "text": "ONNX Runtime refuses the model, at no one node"}
    part, finding = reduced
    text = f"ONNX Runtime fails at {finding['node']['op']}, even with no optimiser"
    writing.write(job, part, ["ort-unoptimized"], text)
    return {**finding, "where": "runtime", "text": text}


def reference(part: Part) -> dict[str, Any]:
    (outputs,) = onnx_reference.run(part.model, [part.feed])
    return runs.steady_outputs(part, outputs)


def in_kernel(job: Job, model: Any, feed: dict[str, Any]) -> dict[str, Any] | None:
    """Where ONNX Runtime parts from onnx's own reference implementation."""

    def test(part: Part) -> str | None:
        return runs.symptom(job, run_forked(lambda: reference(part)), runs.run(job, part))

    cutter = Cutter(model, feed)
    reduced = reduce(cutter, test, runs.record(job, cutter)[0])
    if not reduced:
        return None
    part, finding = reduced
    text = f"ONNX Runtime's {finding['node']['op']} differs from onnx's reference implementation"
    writing.write(job, part, ["onnx-reference"], text)
    return {**finding, "where": "kernel", "text": text}
