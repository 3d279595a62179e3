"""Lists what an ONNX file declares, its operators and their types. Nothing is run."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any

import onnx
import onnx.inliner

from compatrix_sdk import Job, feeds, structure


def run(job: Job) -> None:
    job.stage("load")
    model = onnx.load(job.path, load_external_data=False)
    if not model.graph.node and not model.graph.output:
        raise ValueError("it holds no graph")
    structure.require_external_files(model, job.path)
    model = structure.with_function_opsets(model)
    opsets = {_domain(entry.domain): entry.version for entry in model.opset_import}
    try:
        if model.functions:
            model = onnx.inliner.inline_local_functions(model)
        model = onnx.shape_inference.infer_shapes(model)
    except Exception as error:
        # Whether such a graph loads is for the runtimes to say.
        print(f"some types stay unknown: {error}")
    survey = _Survey(opsets)
    survey.add(model.graph, {})
    described = {
        "ir_version": model.ir_version,
        "opsets": opsets,
        "operators": [
            {"domain": domain, "name": name, "opset": opset, "types": types, "nodes": count}
            for (domain, name, opset, types), count in survey.operators.items()
        ],
        "pairs": sorted(survey.pairs),
    }
    (job.handover / "answer.json").write_text(json.dumps(described), encoding="utf-8")


def _domain(name: str) -> str:
    return "" if name == "ai.onnx" else name


class _Survey:
    def __init__(self, opsets: dict[str, int]) -> None:
        self._opsets = opsets
        self.operators: Counter[tuple[str, str, int | None, str | None]] = Counter()
        #: The operator that gives a value, and one that takes it.
        self.pairs: set[tuple[str, str]] = set()

    def add(self, graph: Any, outer_types: dict[str, str]) -> None:
        types = {**outer_types, **_types_in(graph)}
        givers = {}
        for node in filter(structure.is_standard, graph.node):
            givers.update(dict.fromkeys(node.output, node.op_type))
            if structure.passes_on(node) and node.input[0] in givers:
                givers[node.output[0]] = givers[node.input[0]]
        for node in graph.node:
            # A runtime reads these as weights.
            if node.op_type == "Constant":
                continue
            self.operators[self._signature(node, types)] += 1
            for name in node.input:
                if name in givers and structure.is_standard(node):
                    self.pairs.add((givers[name], node.op_type))
            for inner in structure.subgraphs(node):
                self.add(inner, types)

    def _signature(
        self, node: Any, types: dict[str, str]
    ) -> tuple[str, str, int | None, str | None]:
        """As `onnx_signatures` names it. None stands for what onnx cannot tell."""
        domain = _domain(node.domain)
        try:
            schema = onnx.defs.get_schema(node.op_type, self._opsets.get(domain, 0), domain)
        except onnx.defs.SchemaError:
            return domain, node.op_type, None, None
        parameters = {one.type_param_str for one in schema.type_constraints}
        bound = {}
        for formal, name in zip(schema.inputs, node.input):
            if formal.type_str in parameters and formal.option.name != "Optional":
                bound[formal.type_str] = types.get(name, "")
        spelt = ",".join(bound.values()) or "-"
        return domain, node.op_type, schema.since_version, spelt if all(bound.values()) else None


def _types_in(graph: Any) -> dict[str, str]:
    numbers = structure.element_types(graph)
    return {name: feeds.dtype_name(number) for name, number in numbers.items()}
