"""A reduced ONNX graph as a case that a person can read."""

from __future__ import annotations

import os
import re
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from ..job import Job
from . import findings
from .cutting import Part

_MAX_WRITTEN_OUT = 2048
_FROM_FILES = """\
from pathlib import Path

import numpy as np
import onnx


def graph():
    return onnx.load(str(Path(__file__).with_name("case.data.onnx")))


def inputs():
    arrays = np.load(Path(__file__).with_name("case.data.npz"))
    yield {{name: arrays[f"arr_{{n}}"] for n, name in enumerate({names!r})}}"""


class _TooRich(Exception):
    """The graph holds something that has no short spelling."""


def write(job: Job, part: Part, routes: list[str], about: str) -> None:
    files = []
    try:
        body = _spelt_out(part)
    except _TooRich:
        files = ["case.data.onnx", "case.data.npz"]
        onnx.save(part.model, os.path.join(job.handover, files[0]))
        np.savez(os.path.join(job.handover, files[1]), *part.feed.values())
        body = _FROM_FILES.format(names=list(part.feed))
    head = findings.header(job, ["numpy", "onnx"], routes, files, about)
    findings.leave_case(job, [*head, body])


def _spelt_out(part: Part) -> str:
    model, graph = part.model, part.model.graph
    if getattr(model, "functions", None):
        raise _TooRich
    lists = {
        "nodes": [_node(node) for node in graph.node],
        "inputs": [_value_info(one) for one in graph.input],
        "outputs": [_value_info(one) for one in graph.output],
        "initializer": [_tensor(one) for one in graph.initializer],
    }
    opsets = ", ".join(
        f"helper.make_opsetid({o.domain!r}, {o.version})" for o in model.opset_import
    )
    lines = ["import numpy as np", "from onnx import TensorProto, helper, numpy_helper", "", ""]
    lines += ["def graph():", "    body = helper.make_graph(", '        name="reduced",']
    for key, items in lists.items():
        lines += [f"        {key}=[", *(f"            {item}," for item in items), "        ],"]
    lines += ["    )", f"    opsets = [{opsets}]"]
    lines += [
        f"    return helper.make_model(body, opset_imports=opsets, ir_version={model.ir_version})"
    ]
    lines += ["", "", "def inputs():", "    yield {"]
    lines += [f"        {name!r}: {_array(value)}," for name, value in part.feed.items()]
    return "\n".join([*lines, "    }"])


def _node(node: Any) -> str:
    words = [repr(node.op_type), repr(list(node.input)), repr(list(node.output))]
    words += [f"domain={node.domain!r}"] if node.domain else []
    for attribute in node.attribute:
        value = helper.get_attribute_value(attribute)
        items = value if isinstance(value, list) else [value]
        if isinstance(value, onnx.TensorProto):
            words.append(f"{attribute.name}={_tensor(value)}")
        elif items and all(isinstance(item, (int, float)) for item in items):
            words.append(f"{attribute.name}={_numbers(repr(value))}")
        elif items and all(isinstance(item, bytes) for item in items):
            words.append(f"{attribute.name}={value!r}")
        else:
            raise _TooRich
    return f"helper.make_node({', '.join(words)})"


def _value_info(one: Any) -> str:
    tensor = one.type.tensor_type
    if not tensor.elem_type:
        raise _TooRich
    sizes = []
    for dimension in tensor.shape.dim:
        if dimension.HasField("dim_value"):
            sizes.append(dimension.dim_value)
        else:
            sizes.append(dimension.dim_param or None)
    kind, shape = onnx.TensorProto.DataType.Name(tensor.elem_type), tensor.HasField("shape")
    arguments = f"{one.name!r}, TensorProto.{kind}, {sizes if shape else None}"
    return f"helper.make_tensor_value_info({arguments})"


def _tensor(tensor: Any) -> str:
    return f"numpy_helper.from_array({_array(numpy_helper.to_array(tensor))}, {tensor.name!r})"


def _array(array: Any) -> str:
    if array.size > _MAX_WRITTEN_OUT or array.dtype.kind not in "biuf" or array.dtype.fields:
        raise _TooRich
    # str() of a numpy scalar is the shortest text that reads back as the same value.
    items = _numbers(", ".join(str(item) for item in array.flat))
    shape = f".reshape({array.shape})" if array.ndim != 1 else ""
    return f"np.array([{items}], {array.dtype.name!r}){shape}"


def _numbers(text: str) -> str:
    return re.sub(r"\b(nan|inf)\b", r"np.\1", text)
