"""Which runtimes load a graph, by what each of its parts was seen to load on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from compatrix.answers.atlas.graph import Graph, Operator
from compatrix.answers.atlas.recorded import Recorded, in_order

_STANDARD_DOMAINS = ("", "ai.onnx.ml")


@dataclass(frozen=True)
class Part:
    """Something that a runtime has to support: an IR version, an opset or an operator."""

    title: str
    #: Whether each runtime that was tried loaded it.
    loads: Mapping[str, bool]
    #: False where only a refusal is certain, as a runtime loads it in some types and not in all.
    is_certain: bool = True

    @property
    def since(self) -> str | None:
        loading = in_order(version for version, loaded in self.loads.items() if loaded)
        return loading[0] if loading else None

    def is_refused_by(self, runtime: str) -> bool:
        return self.loads.get(runtime) is False

    def is_known_on(self, runtime: str) -> bool:
        return self.is_certain and runtime in self.loads


def declarations(graph: Graph, recorded: Recorded) -> list[Part]:
    parts = [Part(f"IR version {graph.ir_version}", recorded.loads[f"ir/{graph.ir_version}"])]
    for domain, opset in graph.opsets.items():
        if domain in _STANDARD_DOMAINS:
            item = "/".join(filter(None, ["opset", domain, str(opset)]))
            parts.append(Part(f"{domain} opset {opset}".strip(), recorded.loads[item]))
    return parts


def operator_part(operator: Operator, recorded: Recorded) -> Part:
    if operator.opset is None:
        return Part(operator.title, {})
    form = f"{operator.name}/opset{operator.opset}/"
    if operator.types is not None:
        return Part(operator.title, recorded.loads[form + operator.types])
    in_some_type: dict[str, bool] = {}
    for item, loads in recorded.loads.items():
        if item.startswith(form):
            for runtime, loaded in loads.items():
                in_some_type[runtime] = in_some_type.get(runtime, False) or loaded
    return Part(operator.title, in_some_type, is_certain=False)


def refusing(parts: Sequence[Part], runtime: str) -> list[str]:
    """The parts that keep a runtime from loading the graph."""
    return [part.title for part in parts if part.is_refused_by(runtime)]
