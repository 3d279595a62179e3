"""Values for a graph's inputs and outputs, in the types that the graph declares."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import onnx

from . import values
from .generating import NUMPY_NAMES, NUMPY_TYPES, WORDS, Generator, Unfit, beyond_numpy


def dtype_name(elem_type: int) -> str:
    name = str(onnx.TensorProto.DataType.Name(elem_type)).lower()
    return NUMPY_NAMES.get(name, name)


def required_inputs(model: Any) -> list[Any]:
    constants = {one.name for one in model.graph.initializer}
    return [one for one in model.graph.input if one.name not in constants]


def fitted_feed(model: Any, feed: Any) -> dict[str, Any]:
    """A copy of one set of inputs that a runtime can take."""
    if not isinstance(feed, Mapping):
        raise Unfit(f"it is a {type(feed).__name__}, and not a dict of arrays by name")
    for one in required_inputs(model):
        if one.name not in feed and not one.type.HasField("optional_type"):
            raise Unfit(f"it has no {one.name!r}, only {sorted(feed)}")
    fitted = {}
    for one in model.graph.input:
        if one.name in feed:
            fitted[one.name] = _fitted(feed[one.name], one.type, one.name, is_input=True)
    return fitted


def fitted_outputs(model: Any, outputs: Any) -> dict[str, Any]:
    """One set of expected outputs by name, given by name, in order, or as the only one."""
    declared = {one.name: one.type for one in model.graph.output}
    names = list(declared)
    if not isinstance(outputs, Mapping):
        listed = outputs if isinstance(outputs, (list, tuple)) else [outputs]
        outputs = {f"arr_{index}": output for index, output in enumerate(listed)}
    if set(outputs) == {f"arr_{index}" for index in range(len(outputs))} - set(names):
        if len(outputs) != len(names):
            raise Unfit(f"it has {len(outputs)} outputs, and the graph has {len(names)}")
        outputs = {name: outputs[f"arr_{index}"] for index, name in enumerate(names)}
    fitted = {}
    for name, output in outputs.items():
        if name not in declared:
            raise Unfit(f"the graph has no output {name!r}, only {names}")
        fitted[name] = _fitted(output, declared[name], name, is_input=False)
    return fitted


def _fitted(value: Any, declared: Any, name: str, is_input: bool) -> Any:
    if declared.HasField("optional_type"):
        inner = declared.optional_type.elem_type
        return None if value is None else _fitted(value, inner, name, is_input)
    if declared.HasField("sequence_type"):
        if not np.iterable(value):
            raise Unfit(f"{name!r} is a sequence, so it needs a list")
        return [_fitted(one, declared.sequence_type.elem_type, name, is_input) for one in value]
    if declared.HasField("map_type"):
        if not isinstance(value, Mapping):
            raise Unfit(f"{name!r} is a map, so it needs a dict")
        key_type = str if declared.map_type.key_type == onnx.TensorProto.STRING else int
        return {key_type(key): np.asarray(one).item() for key, one in value.items()}
    if not declared.tensor_type.elem_type:
        return np.array(value)
    dtype = dtype_name(declared.tensor_type.elem_type)
    array = _in_dtype(value, dtype, name, is_exact=is_input and isinstance(value, np.ndarray))
    if is_input:
        _require_shape(array, declared.tensor_type, name)
        return array
    return values.Leaf(name, dtype, array)


def _in_dtype(value: Any, dtype: str, name: str, is_exact: bool) -> Any:
    """An input that is an array must have the very dtype, as it would in the user's own code."""
    try:
        array = np.array(value)
    except ValueError:
        raise Unfit(f"{name!r} is not a tensor") from None
    if dtype == "string" and array.dtype.kind in "OUS":
        return values.as_text(array).astype(object)
    if dtype == "bfloat16" and array.dtype.kind not in "OUS":
        return values.as_bfloat16(array)
    if dtype in NUMPY_TYPES:
        is_whole = array.dtype.kind in "iu" and np.dtype(dtype).kind in "iub"
        is_near = is_whole or np.can_cast(array.dtype, dtype, "same_kind") or not array.size
        if array.dtype.name == dtype or (is_near and not is_exact):
            return array.astype(dtype)
    elif dtype not in ("string", "bfloat16"):
        raise beyond_numpy(name, dtype)
    raise Unfit(f"{name!r} is {array.dtype.name}, and the graph has {dtype}")


def _require_shape(array: Any, tensor: Any, name: str) -> None:
    sizes = [_fixed_size(dimension) for dimension in tensor.shape.dim]
    # ONNX Runtime takes a declared scalar to be of any shape.
    if not sizes:
        return
    fits = [wanted in (None, size) for wanted, size in zip(sizes, array.shape)]
    if len(sizes) != array.ndim or not all(fits):
        raise Unfit(f"{name!r} has shape {array.shape}, and the graph has {tuple(sizes)}")


def _fixed_size(dimension: Any) -> int | None:
    # Some exporters write -1 for a dynamic size.
    if dimension.HasField("dim_value") and dimension.dim_value >= 0:
        return int(dimension.dim_value)
    return None


def generated_feed(model: Any, generator: Generator) -> dict[str, Any]:
    made = {one.name: _generated(one.type, one.name, generator) for one in required_inputs(model)}
    return fitted_feed(model, made)


def _generated(declared: Any, name: str, generator: Generator) -> Any:
    if declared.HasField("optional_type"):
        return _generated(declared.optional_type.elem_type, name, generator)
    if declared.HasField("sequence_type"):
        return [_generated(declared.sequence_type.elem_type, name, generator) for _ in range(2)]
    if declared.HasField("map_type"):
        keys = WORDS if declared.map_type.key_type == onnx.TensorProto.STRING else range(4)
        dtype = dtype_name(declared.map_type.value_type.tensor_type.elem_type)
        return dict(zip(keys, generator.tensor(name, dtype, [4])))
    tensor = declared.tensor_type
    if not tensor.elem_type:
        raise Unfit(f"{name!r} has no type that values can be made for")
    dimensions = []
    for dimension in tensor.shape.dim:
        size = _fixed_size(dimension)
        dimensions.append(dimension.dim_param if size is None else size)
    dtype = dtype_name(tensor.elem_type)
    return generator.tensor(name, dtype, dimensions if tensor.HasField("shape") else None)
