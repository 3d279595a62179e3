"""Cuts the nodes that the atlas warns of out of the model, with the values that reach them.

A subject is an operator, as `Resize`, or a pair of them, as `Pad → MaxPool`.
"""

from __future__ import annotations

import hashlib
import json
import os
from typing import Any, Iterator

import onnx
import onnx.inliner

from compatrix_sdk import Job, onnx_reference, structure, values
from compatrix_sdk._explain.cutting import Cutter, Part, title
from compatrix_sdk.graphs import GraphCase
from compatrix_sdk.sessions import open_session, run_session

_ARROW = " → "


def run(job: Job) -> None:
    graph = GraphCase(job)
    model = onnx.load(graph.path)
    if model.functions:
        model = onnx.inliner.inline_local_functions(structure.with_function_opsets(model))
    places, unchecked = {}, {}
    for subject in job.options["subjects"]:
        places[subject] = list(_places(model.graph, subject))
        if _is_in_subgraph(model.graph, subject):
            unchecked[subject] = "a node inside If, Loop or Scan cannot be run by itself"
    cuts: dict[str, dict[str, Any]] = {}
    for cutter in _cutters(job, model, graph.feeds, places):
        for subject, own in places.items():
            for place in own:
                part = cutter.part(place)
                if part is None:
                    unchecked[subject] = "one of its inputs is not a tensor"
                    continue
                # A failure may show on only some values, so every occurrence is tried.
                nameless = _nameless(part)
                model_name = hashlib.sha256(nameless.model.SerializeToString()).hexdigest()
                feed = [values.freeze(nameless.feed)]
                name = f"{model_name}-{values.digest(feed)}"
                if name in cuts:
                    continue
                nodes = _ARROW.join(map(title, part.model.graph.node))
                cut = {"name": name, "model": model_name, "subject": subject, "nodes": nodes}
                try:
                    cuts[name] = _hand_over(job, cut, nameless, feed)
                except onnx_reference.CannotRun as error:
                    unchecked[subject] = str(error)
    answer = {"cuts": list(cuts.values()), "unchecked": unchecked, "generated": graph.is_generated}
    (job.handover / "answer.json").write_text(json.dumps(answer), encoding="utf-8")


def _places(graph: Any, subject: str) -> Iterator[list[int]]:
    """The positions of the nodes of each occurrence."""
    first, _, last = subject.rpartition(_ARROW)
    givers: dict[str, list[int]] = {}
    for position, node in enumerate(graph.node):
        if not structure.is_standard(node):
            continue
        if node.op_type == last and not first:
            yield [position]
        elif node.op_type == last:
            for name in node.input:
                if name in givers:
                    yield [*givers[name], position]
        if node.op_type == first:
            for name in filter(None, node.output):
                givers[name] = [position]
        elif structure.passes_on(node) and node.input[0] in givers:
            givers[node.output[0]] = [*givers[node.input[0]], position]


def _is_in_subgraph(graph: Any, subject: str) -> bool:
    for node in graph.node:
        for inner in structure.subgraphs(node):
            if any(_places(inner, subject)) or _is_in_subgraph(inner, subject):
                return True
    return False


def _cutters(
    job: Job, model: Any, feeds: list[dict[str, Any]], places: dict[str, list[list[int]]]
) -> Iterator[Cutter]:
    """One for each set of inputs, with the values at the edges of these nodes."""
    edges: set[str] = set()
    for own in places.values():
        for place in own:
            for position in place:
                node = model.graph.node[position]
                edges.update(node.input, node.output)
    watched = onnx.ModelProto()
    watched.CopyFrom(model)
    edges -= {"", *(one.name for one in model.graph.output)}
    for node in model.graph.node:
        for name in edges.intersection(node.output):
            watched.graph.output.add(name=name)
    names = [one.name for one in watched.graph.output]
    path = structure.save_large(watched, os.path.join(job.cwd, "watched.onnx"))
    session = open_session(job, path, "ORT_DISABLE_ALL")
    job.stage("run")
    for feed in feeds:
        cutter = Cutter(model, feed)
        cutter.values = dict(zip(names, run_session(session, feed)))
        yield cutter


def _nameless(part: Part) -> Part:
    """With numbers for names, so that alike nodes give one model and share its session."""
    # A node's own graph reads the values around it by name.
    if any(list(structure.subgraphs(node)) for node in part.model.graph.node):
        return part
    model, numbers = onnx.ModelProto(), {"": ""}
    model.CopyFrom(part.model)
    graph = model.graph

    def number(name: str) -> str:
        return numbers.setdefault(name, str(len(numbers)))

    for node in graph.node:
        node.name = node.doc_string = ""
        node.input[:] = map(number, list(node.input))
        node.output[:] = map(number, list(node.output))
        if hasattr(node, "metadata_props"):
            node.ClearField("metadata_props")
    for value in (*graph.input, *graph.output, *graph.initializer):
        value.name = number(value.name)
    return Part(model, {number(name): array for name, array in part.feed.items()})


def _hand_over(
    job: Job, cut: dict[str, str], part: Part, feed: list[values.Value]
) -> dict[str, Any]:
    """A pair is held to itself with the optimiser off, so only an operator needs its outputs."""
    kept = {"feed": feed}
    if _ARROW not in cut["subject"]:
        kept["expected"] = [values.freeze(onnx_reference.run(part.model, [part.feed])[0])]
    path = job.handover / f"{cut['model']}.onnx"
    if not path.exists():
        onnx.save(part.model, str(path))
    values.save(str(job.handover / cut["name"]), kept)
    return {**cut, "computed_in": structure.coarsest_float(part.model)}
