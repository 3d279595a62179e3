"""What an ONNX graph's nodes say of its outputs, without running them."""

from __future__ import annotations

import os
from typing import Any, Iterator

import numpy as np
import onnx
from onnx import numpy_helper

from .job import Verdict
from .outcome import Outcome

_RANDOM = {
    *("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
    *("Bernoulli", "Multinomial"),
}
#: What graphs do with a shape, short of making a tensor of that shape.
_SHAPE_ARITHMETIC = {
    *("Identity", "Cast", "Gather", "Slice", "Concat", "Squeeze", "Unsqueeze"),
    *("ReduceProd", "Add", "Sub", "Mul", "Div"),
}
_REARRANGING = {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Gather"}
_DEFAULT_DOMAINS = ("", "ai.onnx")


def opset_of(model: Any) -> int | None:
    for entry in model.opset_import:
        if entry.domain in _DEFAULT_DOMAINS:
            return int(entry.version)
    return None


def external_files(model: Any) -> list[str]:
    """The files that hold its weights, relative to its own."""
    names: set[str] = set()
    for tensor in onnx.external_data_helper._get_all_tensors(model):
        names.update(entry.value for entry in tensor.external_data if entry.key == "location")
    return sorted(names)


def require_external_files(model: Any, path: str) -> None:
    for name in external_files(model):
        file = os.path.join(os.path.dirname(path), name)
        if not os.path.isfile(file):
            raise Verdict(Outcome.FAIL, f"its external data, {name}, is missing")
        with open(file, "rb") as stream:
            if stream.read(64).startswith(b"version https://git-lfs"):
                cause = f"its external data, {name}, is a Git LFS pointer; run `git lfs pull`"
                raise Verdict(Outcome.BLOCKED, cause)


def save_large(model: Any, path: str) -> str:
    """Save a model that may be beyond protobuf's 2 GB. That takes the weights out of it."""
    size = sum(tensor.ByteSize() for tensor in model.graph.initializer)
    onnx.save(model, path, save_as_external_data=size > 2**30)
    return path


def is_standard(node: Any) -> bool:
    """Another domain may have an operator of the same name, such as com.microsoft's Attention."""
    return node.domain in (*_DEFAULT_DOMAINS, "ai.onnx.ml")


def passes_on(node: Any) -> bool:
    """Whether an optimiser drops it, which makes neighbours of the nodes before and after."""
    return node.op_type in ("Identity", "Dropout") and bool(node.input) and bool(node.output)


def with_function_opsets(model: Any) -> Any:
    """The same model, which now imports the domains that only its functions did."""
    for function in model.functions:
        for entry in function.opset_import:
            if all(entry.domain != own.domain for own in model.opset_import):
                model.opset_import.append(entry)
    return model


def subgraphs(node: Any) -> Iterator[Any]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def every_node(model: Any) -> Iterator[Any]:
    """With those of its subgraphs and its functions."""
    bodies = [model.graph, *model.functions]
    while bodies:
        for node in bodies.pop().node:
            yield node
            bodies += subgraphs(node)


def element_types(graph: Any) -> dict[str, int]:
    """Of the tensors whose type the graph states."""
    types = {tensor.name: tensor.data_type for tensor in graph.initializer}
    for value in (*graph.input, *graph.value_info, *graph.output):
        if value.type.tensor_type.elem_type:
            types[value.name] = value.type.tensor_type.elem_type
    return types


def reads(node: Any) -> Iterator[str]:
    """With the names that its subgraphs take from outside, and some that they do not."""
    yield from filter(None, node.input)
    for graph in subgraphs(node):
        for inner in graph.node:
            yield from reads(inner)
        for output in graph.output:
            yield output.name


def random_outputs(
    model: Any, feeds: list[dict[str, Any]], trust_seeds: bool = False
) -> dict[str, str]:
    """The outputs that may depend on chance, each with the operator that brings it in.

    A `seed` attribute can be trusted only within one runtime, as each has a generator of its own.
    """
    functions = {(one.domain, one.name): one for one in model.functions}
    zeros = _zeros(model.graph)
    for name in feeds[0]:
        zeros.discard(name)
        if all(_is_zero(feed.get(name)) for feed in feeds):
            zeros.add(name)
    random: dict[str, str] = {}
    for node in model.graph.node:
        operator = _random_operator(node, zeros, functions, trust_seeds)
        for name in reads(node):
            operator = operator or random.get(name)
        if operator:
            random.update(dict.fromkeys(node.output, operator))
    return {one.name: random[one.name] for one in model.graph.output if one.name in random}


def _random_operator(
    node: Any, zeros: set[str], functions: dict[Any, Any], trust_seeds: bool
) -> str | None:
    if trust_seeds and is_standard(node) and any(one.name == "seed" for one in node.attribute):
        return None
    if node.op_type in _RANDOM:
        return str(node.op_type)
    if node.op_type == "Dropout" and len(node.input) == 3:
        _, ratio, training = node.input
        if training and training not in zeros and ratio not in zeros:
            return "Dropout in training mode"
    bodies = [(graph, zeros) for graph in subgraphs(node)]
    function = functions.get((node.domain, node.op_type))
    if function:
        passed = {inner for inner, outer in zip(function.input, node.input) if outer in zeros}
        bodies.append((function, passed))
    for body, known in bodies:
        known = known | _zeros(body)
        for inner in body.node:
            operator = _random_operator(inner, known, functions, trust_seeds)
            if operator:
                return operator
    return None


def _zeros(body: Any) -> set[str]:
    """The names of the scalar constants of a graph or a function that are zero or false."""
    tensors = {tensor.name: tensor for tensor in getattr(body, "initializer", ())}
    for node in body.node:
        if node.op_type == "Constant" and node.attribute and node.attribute[0].HasField("t"):
            tensors[node.output[0]] = node.attribute[0].t
    zeros = set()
    for name, tensor in tensors.items():
        is_at_hand = tensor.data_location != onnx.TensorProto.EXTERNAL
        is_plain = tensor.data_type in (onnx.TensorProto.BOOL, onnx.TensorProto.FLOAT)
        if is_at_hand and is_plain and not tensor.dims and _is_zero(numpy_helper.to_array(tensor)):
            zeros.add(name)
    return zeros


def _is_zero(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.size == 1 and not value.item()


def shape_outputs(model: Any) -> set[str]:
    """The outputs that tell only how large some tensor is."""
    constants = {tensor.name for tensor in model.graph.initializer} | {""}
    shapes: set[str] = set()
    for node in model.graph.node:
        if node.op_type in ("Shape", "Size"):
            shapes.update(node.output)
        elif node.op_type == "Constant":
            constants.update(node.output)
        elif node.op_type in _SHAPE_ARITHMETIC:
            varying = set(node.input) - constants
            if varying and varying <= shapes:
                shapes.update(node.output)
    return shapes & {one.name for one in model.graph.output}


def outputs_of_values(model: Any, inputs: list[str]) -> set[str]:
    """The outputs that depend on what these inputs hold, and not only on their shapes."""
    reached = set(inputs)
    for node in model.graph.node:
        if node.op_type not in ("Shape", "Size") and not reached.isdisjoint(reads(node)):
            reached.update(filter(None, node.output))
    return reached & {one.name for one in model.graph.output}


def printed_floats(model: Any) -> dict[str, int]:
    """The outputs that are computed floats cast to text, each with the type that they had."""
    if all(one.type.tensor_type.elem_type != onnx.TensorProto.STRING for one in model.graph.output):
        return {}
    types = element_types(onnx.shape_inference.infer_shapes(model).graph)
    floats = (onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE)
    computed: set[str] = set()
    printed: dict[str, int] = {}
    for node in model.graph.node:
        if node.op_type in ("Cast", "CastLike") and node.input[0] in computed:
            source, result = types.get(node.input[0]), types.get(node.output[0])
            if source in floats and result == onnx.TensorProto.STRING:
                printed[node.output[0]] = types[node.input[0]]
        elif node.op_type in _REARRANGING and node.input[0] in printed:
            printed[node.output[0]] = printed[node.input[0]]
        if node.op_type not in _REARRANGING or node.input[0] in computed:
            computed.update(node.output)
    return {one.name: printed[one.name] for one in model.graph.output if one.name in printed}


def coarsest_float(model: Any) -> str:
    """The least exact float type that the graph takes, stores or casts to."""
    types = {tensor.data_type for tensor in model.graph.initializer}
    types.update(one.type.tensor_type.elem_type for one in model.graph.input)
    for node in model.graph.node:
        if node.op_type == "Cast":
            types.update(attribute.i for attribute in node.attribute if attribute.name == "to")
    for name, dtype in (("BFLOAT16", "bfloat16"), ("FLOAT16", "float16"), ("FLOAT", "float32")):
        if getattr(onnx.TensorProto, name) in types:
            return dtype
    return ""
