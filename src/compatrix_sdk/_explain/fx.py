"""Parts of a graph that dynamo has captured, as model cases."""

from __future__ import annotations

import copy
import os
import re
import textwrap
from typing import Any, Callable, NamedTuple, Sequence

import torch

from ..job import Job
from . import findings

_MAX_WRITTEN_OUT = 512


class Piece(NamedTuple):
    """A captured graph, with arguments for it."""

    module: Any
    arguments: list[Any]


def capture(model: Any, use: Callable[[Any], Any]) -> list[Piece]:
    """Each graph with the arguments of its first call. Sizes are fixed, to keep it simple."""
    pieces = []

    def backend(module: Any, _: Any) -> Any:
        called: list[bool] = []

        def call(*arguments: Any) -> Any:
            if not called:
                called.append(True)
                pieces.append(Piece(module, [_copy(one) for one in arguments]))
            return module(*arguments)

        return call

    use(torch.compile(model, backend=backend, dynamic=False))
    return pieces


def _copy(value: Any) -> Any:
    return copy.deepcopy(value.detach()) if isinstance(value, torch.Tensor) else value


class Cutter:
    """Cuts some nodes out of a piece, with the values that the others gave them as arguments."""

    def __init__(self, piece: Piece) -> None:
        self._module = piece.module
        self.nodes = [n for n in piece.module.graph.nodes if n.op.startswith("call")]
        recorded: dict[Any, Any] = {}

        class Recorder(torch.fx.Interpreter):  # type: ignore[misc]
            def run_node(self, node: Any) -> Any:
                value = super().run_node(node)
                recorded[node] = _copy(value)
                return value

        with torch.no_grad():
            Recorder(piece.module).run(*map(_copy, piece.arguments))
        self._values = recorded

    def part(self, nodes: Sequence[Any]) -> Piece | None:
        graph = torch.fx.Graph()
        arguments: list[Any] = []
        made: dict[Any, Any] = {}
        needed: dict[Any, None] = {}
        for node in nodes:
            needed.update(dict.fromkeys(node.all_input_nodes))
        for given in needed:
            if given not in nodes:
                if not isinstance(self._values[given], torch.Tensor):
                    return None
                made[given] = graph.placeholder(f"x{len(arguments)}")
                arguments.append(self._values[given])
        for node in nodes:
            made[node] = graph.node_copy(node, made.__getitem__)
            made[node].type = None
        ends = [node for node in nodes if not node.users or set(node.users) - set(nodes)]
        graph.output(tuple(made[node] for node in ends))
        return Piece(torch.fx.GraphModule(self._module, graph), arguments)


def operator(node: Any) -> str:
    return str(getattr(node.target, "__name__", node.target))


def write(job: Job, piece: Piece, about: str) -> None:
    """Only a graph of plain calls can be written; one that calls a submodule cannot."""
    if any(node.op == "call_module" for node in piece.module.graph.nodes):
        return
    code = re.sub(r";  \w+( = \w+)* = None", "", piece.module.code).strip()
    small = sum(one.numel() for one in piece.arguments) <= _MAX_WRITTEN_OUT
    files = [] if small and all(o.is_contiguous() for o in piece.arguments) else ["case.data.pt"]
    lines = findings.header(job, ["torch"], ["inductor"], files, about)
    lines += ["import math", "import operator", "from math import inf, nan"]
    if files:
        lines.append("from pathlib import Path")
    lines += [
        "",
        "import torch",
        "from torch import device",
        "",
        "",
        "class Reduced(torch.nn.Module):",
    ]
    lines += [textwrap.indent(code, "    "), "", "", "def model():", "    return Reduced()", "", ""]
    lines.append("def inputs():")
    if files:
        torch.save(tuple(piece.arguments), os.path.join(job.handover, files[0]))
        lines.append('    yield torch.load(Path(__file__).with_name("case.data.pt"))')
    else:
        tensors = [f"        torch.tensor({t.tolist()}, dtype={t.dtype})," for t in piece.arguments]
        lines += ["    yield (", *tensors, "    )"]
    body = "\n".join(lines)
    unused = {
        "import math": r"\bmath\.",
        "import operator": r"\boperator\.",
        "from math import inf, nan": r"[ (\[-](inf|nan)[,)\]].*[)\]]",
        "from torch import device": r"\bdevice\(",
    }
    findings.leave_case(job, [x for x in lines if x not in unused or re.search(unused[x], body)])
