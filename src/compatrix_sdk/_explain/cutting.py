"""Parts of an ONNX graph that run by themselves."""

from __future__ import annotations

from typing import Any, NamedTuple, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..structure import reads


class Part(NamedTuple):
    """A model, with one set of inputs for it."""

    model: Any
    feed: dict[str, Any]


def title(node: Any) -> str:
    return f"{node.op_type} ({node.name or node.output[0]})"


def _outputs(nodes: Sequence[Any]) -> list[str]:
    names: list[str] = []
    for node in nodes:
        names += filter(None, node.output)
    return names


class Cutter:
    """Cuts some nodes out of a model, with the values that the others gave them as inputs."""

    def __init__(self, model: Any, feed: dict[str, Any]) -> None:
        self.model, self.feed, self.nodes = model, feed, list(model.graph.node)
        #: What each node gave in a run with no optimiser.
        self.values: dict[str, Any] = {}
        self._stored = {one.name: one for one in model.graph.initializer}
        self._made = set(_outputs(self.nodes))
        self._constant = set(self._stored) - set(feed)
        known = {*self._stored, *feed, *self._made}
        for node in self.nodes:
            if self._constant.issuperset(known.intersection(reads(node))):
                self._constant.update(node.output)
        self._declared = {one.name: one for one in (*model.graph.input, *model.graph.output)}

    def part(self, kept: Sequence[int], every_output: bool = False) -> Part | None:
        """These nodes, given the recorded values of the others. None if one cannot be given."""
        nodes = [self.nodes[index] for index in kept]
        made = _outputs(nodes)
        used: dict[str, None] = {}
        for node in nodes:
            used.update(dict.fromkeys(reads(node)))
        inputs, stored, feed = [], [], {}
        inside = set(made)
        for name in used:
            if name in inside:
                continue
            value = self.feed.get(name, self.values.get(name))
            if name in self._stored and name not in self.feed:
                stored.append(self._stored[name])
            elif not isinstance(value, np.ndarray):
                if name in self._made or name in self.feed:
                    return None
            elif name in self._constant:
                stored.append(numpy_helper.from_array(value, name))
            else:
                inputs.append(self._declared[name] if name in self.feed else self._typed(name))
                feed[name] = value
        wanted = [n for n in made if every_output or n not in used or n in self._declared]
        outputs = [self._typed(name) for name in wanted]
        model = helper.make_model(
            helper.make_graph(nodes, self.model.graph.name or "part", inputs, outputs, stored),
            opset_imports=self.model.opset_import,
            # Before version 4, an initializer had to be an input too.
            ir_version=max(self.model.ir_version, 4),
        )
        if hasattr(model, "functions"):
            model.functions.extend(self.model.functions)
        return Part(model, feed)

    def _typed(self, name: str) -> Any:
        value = self.values.get(name)
        if not isinstance(value, np.ndarray):
            return self._declared.get(name) or onnx.ValueInfoProto(name=name)
        kind = numpy_helper.from_array(np.zeros(0, value.dtype)).data_type
        return helper.make_tensor_value_info(name, kind, value.shape)
