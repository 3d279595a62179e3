"""What an ONNX file is made of, as onnx reads it in an environment of its own."""

from dataclasses import dataclass
from pathlib import Path

from compatrix.answers.atlas.runtimes import Runtimes, answer_of
from compatrix.errors import InputError, MachineError
from compatrix.model.outcome import Outcome
from compatrix.routes.doctor import DESCRIBE

STANDARD_DOMAINS = ("", "ai.onnx.ml")


@dataclass(frozen=True)
class Operator:
    """The nodes that have one operator and the same element types."""

    domain: str
    name: str
    #: The opset that brought this form of it. None if it is no operator of ONNX's.
    opset: int | None
    #: As in `float32,int64`. None if they cannot be inferred.
    types: str | None
    nodes: int

    @property
    def full_name(self) -> str:
        """With its domain, unless that is ONNX's own."""
        return self.name if self.domain in STANDARD_DOMAINS else f"{self.domain}.{self.name}"

    @property
    def title(self) -> str:
        if self.opset is None:
            return self.full_name
        if self.types == "-":
            return f"{self.name}-{self.opset}"
        return f"{self.name}-{self.opset} ({self.types or 'of an unknown type'})"


@dataclass(frozen=True)
class Graph:
    ir_version: int
    opsets: dict[str, int]
    operators: list[Operator]
    #: The operator that gives a value, and one that takes it.
    pairs: set[tuple[str, str]]


def read_graph(path: Path, runtimes: Runtimes) -> Graph:
    runtimes.announce([""], DESCRIBE.needs)
    result = runtimes.run(DESCRIBE, "")
    if result.passed:
        graph: Graph = answer_of(result, Graph)
        return graph
    if result.outcome is not Outcome.ERROR and result.stage == "load":
        raise InputError(f"{path}: onnx cannot read it: {result.cause}")
    if result.outcome is Outcome.ERROR:
        raise MachineError(f"onnx could not be started, to read {path}: {result.cause}", result.log)
    raise InputError(f"reading {path} needs {DESCRIBE.needs[0]}: {result.cause}")
