"""What an ONNX file is made of, as onnx reads it in an environment of its own."""

from dataclasses import dataclass
from pathlib import Path

import msgspec

from compatrix.config.load import load
from compatrix.config.overrides import Overrides
from compatrix.errors import InputError, MachineError
from compatrix.model.outcome import Outcome
from compatrix.model.route import Step
from compatrix.runner.execute.launcher import handovers
from compatrix.runner.execute.probing import PROBE
from compatrix.runner.options import RunOptions
from compatrix.runner.plan import StepCall
from compatrix.runner.run import Runner
from compatrix.system import cache

#: The onnx whose schemas named the items of the published `onnx_signatures`, or a later one.
_DESCRIBE = Step(PROBE / "steps/describe_graph.py", ("onnx>=1.24",), reusable=False)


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
    def title(self) -> str:
        if self.opset is None:
            return f"{self.domain}.{self.name}".lstrip(".")
        if self.types == "-":
            return f"{self.name}-{self.opset}"
        return f"{self.name}-{self.opset} ({self.types or 'of an unknown type'})"


@dataclass(frozen=True)
class Graph:
    ir_version: int
    opsets: dict[str, int]
    operators: list[Operator]
    #: The type of a value, the operator that gives it and one that takes it.
    pairs: set[tuple[str, str, str]]


def read_graph(path: Path) -> Graph:
    matrix = load(None, None, Overrides(cases=[str(path)]))
    runner = Runner(matrix, RunOptions(cache.folder("doctor"), reuse=False))
    (cell,) = runner.resolver.cells()
    call = StepCall(_DESCRIBE, cell, tuple(_DESCRIBE.needs), matrix.cases[0])
    with runner.context() as context:
        result = context.jobs.run_call(call)
        if result.passed and result.handover:
            data = (handovers() / result.handover / "graph.json").read_bytes()
            return msgspec.json.decode(data, type=Graph)
    if result.failed and result.stage == "load":
        raise InputError(f"{path}: onnx cannot read it: {result.cause}")
    if result.outcome is Outcome.ERROR:
        raise MachineError(f"onnx could not be started, to read {path}: {result.cause}", result.log)
    raise InputError(f"reading {path} needs {_DESCRIBE.needs[0]}: {result.cause}")
