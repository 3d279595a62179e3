"""Which runtimes load a graph: those that did, and what the rows lead one to expect of others."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from compatrix.answers.atlas.graph import STANDARD_DOMAINS, Graph, Operator
from compatrix.answers.atlas.recorded import Recorded, in_order
from compatrix.answers.atlas.runtimes import Runtimes, answer_of
from compatrix.model.outcome import Outcome
from compatrix.routes.doctor import LOAD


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


def declarations(graph: Graph, recorded: Recorded) -> list[Part]:
    parts = [Part(f"IR version {graph.ir_version}", recorded.loads[f"ir/{graph.ir_version}"])]
    for domain, opset in graph.opsets.items():
        if domain in STANDARD_DOMAINS:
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
    return [part.title for part in parts if part.loads.get(runtime) is False]


def expected_to_load(parts: Sequence[Part], runtime: str) -> bool | None:
    """None where the rows lack one of the parts."""
    if refusing(parts, runtime):
        return False
    if all(part.is_certain and runtime in part.loads for part in parts):
        return True
    return None


@dataclass
class Loads:
    """What came of opening a session on each runtime, oldest first."""

    runtimes: list[str]
    loaded: list[str] = field(default_factory=list)
    #: Each with its error.
    refused: dict[str, str] = field(default_factory=dict)
    #: Each with the reason why it could not be had or started.
    untried: dict[str, str] = field(default_factory=dict)


def load_on_each(runtimes: Runtimes, versions: list[str]) -> Loads:
    runtimes.announce(versions)
    loads = Loads(versions)
    for version, result in runtimes.each(versions, lambda one: runtimes.run(LOAD, one)).items():
        if result.passed:
            refusal = answer_of(result, str | None)
            if refusal:
                loads.refused[version] = refusal
            else:
                loads.loaded.append(version)
        elif result.stage == "load" and result.outcome in (Outcome.CRASH, Outcome.TIMEOUT):
            loads.refused[version] = f"{result.outcome}: {result.cause}"
        else:
            loads.untried[version] = result.cause or result.outcome
    return loads
