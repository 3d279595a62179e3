"""Values for a graph's inputs and outputs, in the types that the graph declares."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import onnx

from . import causes, values
from .job import Verdict
from .outcome import Outcome

_RENAMED = {"float": "float32", "double": "float64"}
_NUMPY_TYPES = {
    *("float16", "float32", "float64", "complex64", "complex128", "bool"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
}
_WORDS = ["a", "b", "Two words", "größe"]
_MAX_GENERATED_VALUES = 2**28


class Sizes(NamedTuple):
    """What a dynamic size becomes in generated inputs."""

    #: The first dimension of a tensor that has several.
    batch: int
    other: int


class Unfit(Exception):
    """A value is not of the kind that the graph declares, or none can be made."""


def dtype_name(elem_type: int) -> str:
    name = str(onnx.TensorProto.DataType.Name(elem_type)).lower()
    return _RENAMED.get(name, name)


def required_inputs(model: Any) -> list[Any]:
    constants = {one.name for one in model.graph.initializer}
    return [one for one in model.graph.input if one.name not in constants]


def read_arrays(path: str) -> dict[str, Any]:
    try:
        with np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except MemoryError:
        raise
    except Exception as error:
        cause = f"{os.path.basename(path)} cannot be read ({causes.describe(error)})"
        advice = "write it with numpy.savez, and text with dtype=str"
        raise Verdict(Outcome.BLOCKED, f"{cause}; {advice}") from None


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
    if dtype in _NUMPY_TYPES:
        is_whole = array.dtype.kind in "iu" and np.dtype(dtype).kind in "iub"
        is_near = is_whole or np.can_cast(array.dtype, dtype, "same_kind") or not array.size
        if array.dtype.name == dtype or (is_near and not is_exact):
            return array.astype(dtype)
    elif dtype not in ("string", "bfloat16"):
        raise _beyond_numpy(name, dtype)
    raise Unfit(f"{name!r} is {array.dtype.name}, and the graph has {dtype}")


def _beyond_numpy(name: str, dtype: str) -> Verdict:
    cause = f"{name!r} is {dtype}, which numpy lacks; add a Cast at the graph's edge"
    return Verdict(Outcome.UNSUPPORTED, cause)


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


class Generator:
    """Makes one set of seeded inputs of the declared types."""

    def __init__(self, sizes: Sizes) -> None:
        self.sizes = sizes
        #: Whether other sizes would have given other inputs.
        self.is_dynamic = False
        # Its stream is the same in every release of numpy.
        self._random = np.random.RandomState(0)
        self._named: dict[str, int] = {}

    def feed(self, model: Any) -> dict[str, Any]:
        made = {one.name: self._value(one.type, one.name) for one in required_inputs(model)}
        return fitted_feed(model, made)

    def _value(self, declared: Any, name: str) -> Any:
        if declared.HasField("optional_type"):
            return self._value(declared.optional_type.elem_type, name)
        if declared.HasField("sequence_type"):
            return [self._value(declared.sequence_type.elem_type, name) for _ in range(2)]
        if declared.HasField("map_type"):
            keys = _WORDS if declared.map_type.key_type == onnx.TensorProto.STRING else range(4)
            elem_type = declared.map_type.value_type.tensor_type.elem_type
            return dict(zip(keys, self._array(elem_type, [4], name)))
        tensor = declared.tensor_type
        if not tensor.elem_type:
            raise Unfit(f"{name!r} has no type that values can be made for")
        return self._array(tensor.elem_type, self._shape(tensor), name)

    def _shape(self, tensor: Any) -> list[int]:
        if not tensor.HasField("shape"):
            self.is_dynamic = True
            return list(self.sizes)
        shape: list[int] = []
        for dimension in tensor.shape.dim:
            size = _fixed_size(dimension)
            if size is None:
                self.is_dynamic = True
                is_batch = not shape and len(tensor.shape.dim) > 1
                size = self.sizes.batch if is_batch else self.sizes.other
                if dimension.dim_param:
                    size = self._named.setdefault(dimension.dim_param, size)
            shape.append(size)
        return shape

    def _array(self, elem_type: int, shape: list[int], name: str) -> Any:
        dtype = dtype_name(elem_type)
        if np.prod(shape, dtype=float) > _MAX_GENERATED_VALUES:
            raise Unfit(f"{name!r} has more than the limit of {_MAX_GENERATED_VALUES:,} values")
        if dtype == "string":
            return self._random.choice(_WORDS, shape)
        if dtype == "bfloat16":
            return self._random.standard_normal(shape)
        if dtype not in _NUMPY_TYPES:
            raise _beyond_numpy(name, dtype)
        if np.dtype(dtype).kind in "fc":
            return self._random.standard_normal(shape).astype(dtype)
        # 0 and 1 are valid as indices, masks and token ids alike.
        return self._random.randint(0, 2, shape).astype(dtype)
