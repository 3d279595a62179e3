"""Outputs as plain data, which any version of numpy can read back and compare."""

from __future__ import annotations

import dataclasses
import hashlib
import marshal
import os
import sys
from collections.abc import Mapping
from typing import Any, Callable, NamedTuple

import numpy as np

from . import causes
from .job import Verdict
from .outcome import Outcome


class Leaf(NamedTuple):
    #: Where it stands, as in `output[1]['boxes']`.
    path: str
    #: As the framework names it, or `python` for a plain number or string.
    dtype: str
    array: Any


class Value(NamedTuple):
    #: Lists, tuples and dicts, with None for None and an index for each leaf.
    shape: Any
    leaves: list[Leaf]


def freeze(value: Any, path: str = "output") -> Value:
    """A copy that no later call can change."""
    leaves: list[Leaf] = []

    def walk(item: Any, where: str) -> Any:
        if item is None:
            return None
        if isinstance(item, Mapping):
            return {str(key): walk(inner, f"{where}[{key!r}]") for key, inner in item.items()}
        if isinstance(item, (list, tuple)) and not isinstance(item, Leaf):
            inners = [walk(inner, f"{where}[{n}]") for n, inner in enumerate(item)]
            return inners if isinstance(item, list) else tuple(inners)
        if dataclasses.is_dataclass(item):
            return walk({f.name: getattr(item, f.name) for f in dataclasses.fields(item)}, where)
        leaves.append(leaf(item, where))
        return len(leaves) - 1

    return Value(walk(value, path), leaves)


def leaf(item: Any, path: str) -> Leaf:
    if isinstance(item, Leaf):
        return item._replace(path=path)
    torch = sys.modules.get("torch")
    if torch and isinstance(item, torch.Tensor):
        return Leaf(path, str(item.dtype).split(".")[-1], _array(item))
    if isinstance(item, (np.ndarray, np.generic)):
        array = np.array(item)
        if array.dtype.kind in "OUS":
            return Leaf(path, "string", as_text(array))
        name = array.dtype.name
        return Leaf(path, name, array.astype(np.float32) if _is_beyond_numpy(name) else array)
    if isinstance(item, (bool, int, float, complex, str)):
        return Leaf(path, "python", np.array(item))
    raise Verdict(
        Outcome.BLOCKED, f"{path} is a {type(item).__name__}; return tensors in plain containers"
    )


def as_text(array: Any) -> Any:
    texts = [one.decode() if isinstance(one, bytes) else str(one) for one in array.flat]
    return np.array(texts, dtype=str).reshape(array.shape)


def _without_objects(array: Any) -> Any:
    """The bytes of an array of objects are only their addresses."""
    return as_text(array) if array.dtype.kind == "O" else array


def as_bfloat16(array: Any) -> Any:
    """Rounded to the nearest bfloat16, and held as float32."""
    wide = np.array(array, dtype=np.float32)
    bits = wide.ravel().view(np.uint32)
    to_even = (bits >> 16) & 1
    rounded = ((bits + to_even + 0x7FFF) >> 16 << 16).view(np.float32).reshape(wide.shape)
    return np.where(np.isnan(wide), wide, rounded)


def _is_beyond_numpy(dtype: str) -> bool:
    return dtype == "bfloat16" or dtype.startswith("float8")


def _array(tensor: Any) -> Any:
    tensor = tensor.detach().cpu()
    tensor = tensor.dequantize() if tensor.is_quantized else tensor
    tensor = tensor.to_dense() if "sparse" in str(tensor.layout) else tensor
    name = str(tensor.dtype).split(".")[-1]
    if _is_beyond_numpy(name):
        tensor, name = tensor.float(), "float32"
    try:
        return tensor.numpy().copy()
    except RuntimeError:
        # torch and numpy may not get on, and our own use of them must not fail the check.
        return np.array(tensor.tolist(), dtype=name).reshape(tuple(tensor.shape))


class _Fields(dict):  # type: ignore[type-arg]
    """A dict that also reads as the dataclass or ModelOutput that it came from."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]


def thaw(value: Value) -> Any:
    """The torch tensors again, in their containers."""
    import torch

    def tensor(item: Leaf) -> Any:
        made = torch.tensor(item.array.tolist(), dtype=getattr(torch, item.array.dtype.name))
        return made.reshape(item.array.shape).to(getattr(torch, item.dtype))

    return _rebuilt(value.shape, value.leaves, tensor)


def thaw_arrays(value: Value) -> Any:
    """The arrays again, in their containers."""
    return _rebuilt(value.shape, value.leaves, lambda item: item.array)


def _rebuilt(shape: Any, leaves: list[Leaf], convert: Callable[[Leaf], Any]) -> Any:
    if isinstance(shape, dict):
        return _Fields({key: _rebuilt(inner, leaves, convert) for key, inner in shape.items()})
    if isinstance(shape, (list, tuple)):
        return type(shape)(_rebuilt(inner, leaves, convert) for inner in shape)
    if shape is None:
        return None
    item = leaves[shape]
    return item.array.item() if item.dtype == "python" else convert(item)


def save(path: str, groups: dict[str, list[Value]]) -> None:
    """Equal values give equal bytes, so the file's hash can stand for them."""

    def plain(item: Leaf) -> tuple[Any, ...]:
        array = _without_objects(item.array)
        return item.path, item.dtype, array.dtype.str, array.shape, array.tobytes()

    data = {}
    for name, group in groups.items():
        data[name] = [(value.shape, list(map(plain, value.leaves))) for value in group]
    with open(path, "wb") as stream:
        marshal.dump(data, stream, 2)


def restore(path: str) -> dict[str, list[Value]]:
    def full(fields: tuple[Any, ...]) -> Leaf:
        name, dtype, stored, shape, data = fields
        return Leaf(name, dtype, np.frombuffer(data, dtype=stored).reshape(shape).copy())

    with open(path, "rb") as stream:
        data = marshal.load(stream)
    groups = {}
    for name, group in data.items():
        groups[name] = [Value(shape, list(map(full, leaves))) for shape, leaves in group]
    return groups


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


def digest(values: list[Value]) -> str:
    """A hash of their structure and every bit of their content."""
    hashed = hashlib.sha256()
    for value in values:
        hashed.update(repr(value.shape).encode())
        for item in value.leaves:
            hashed.update(repr((item.path, item.dtype, item.array.shape)).encode())
            hashed.update(_without_objects(item.array).tobytes())
    return hashed.hexdigest()
