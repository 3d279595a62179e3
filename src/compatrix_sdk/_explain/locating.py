"""The first node of an ONNX graph that goes wrong, and the fewest nodes that show it."""

from __future__ import annotations

from typing import Any, Callable, Optional

from ..job import Job
from . import optimiser, runs, writing
from .cutting import Cutter, Part, title
from .forking import run_forked
from .shrinking import shortest_prefix, shrunk

#: Says how a part goes wrong, if it does.
Test = Callable[[Part], Optional[str]]


def reduce(cutter: Cutter, test: Test, count: int) -> tuple[Part, dict[str, Any]] | None:
    """None if the first `count` nodes, cut out of their model, show nothing."""

    def seen(kept: list[int]) -> str | None:
        part = cutter.part(kept)
        return test(part) if part else None

    whole = seen(list(range(count)))
    if whole is None:
        return None
    length = shortest_prefix(count, lambda n: runs.alike(seen(list(range(n))), whole))
    kept = shrunk(range(length), lambda indices: runs.alike(seen(indices), whole))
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
    passes = optimiser.guilty_passes(job, part, level)
    before = [node.op_type for node in part.model.graph.node]
    after = optimiser.optimised_operators(job, part, level)
    steps += finding["steps"]
    text = f"ONNX Runtime's optimiser causes it from {level} on"
    if passes:
        text += f", in {' and '.join(passes)}"
        cured = runs.run(job, whole, "ORT_ENABLE_ALL", disabled_optimizers=set(passes))
        verb = "still differs" if runs.symptom(job, expected, cured) else "agrees"
        steps.append(f"with disabled_optimizers={passes}, the whole graph {verb}")
    if "node" in finding:
        changed = after is not None and after != before
        text += f", which turns {' + '.join(before)} into " if changed else ", on "
        text += " + ".join(after or ["nothing"]) if changed else " + ".join(before)
    writing.write(job, part, ["ort-optimized"], text)
    more = {"where": "optimiser", "level": level, "passes": passes, "optimised": after}
    return {**finding, **more, "text": text, "steps": steps}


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
    from onnx.reference import ReferenceEvaluator

    outputs = ReferenceEvaluator(part.model).run(None, part.feed)
    return dict(zip((one.name for one in part.model.graph.output), outputs))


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
    writing.write(job, part, ["ort-unoptimized"], text, against_reference=True)
    return {**finding, "where": "kernel", "text": text}
