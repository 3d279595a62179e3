"""Outputs as plain data, which any version of numpy can read back and compare."""

from __future__ import annotations

import dataclasses
import hashlib
import marshal
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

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
        if isinstance(item, (list, tuple)):
            inners = [walk(inner, f"{where}[{n}]") for n, inner in enumerate(item)]
            return inners if isinstance(item, list) else tuple(inners)
        if dataclasses.is_dataclass(item):
            return walk({f.name: getattr(item, f.name) for f in dataclasses.fields(item)}, where)
        leaves.append(leaf(item, where))
        return len(leaves) - 1

    return Value(walk(value, path), leaves)


def leaf(item: Any, path: str) -> Leaf:
    torch = sys.modules.get("torch")
    if torch and isinstance(item, torch.Tensor):
        return Leaf(path, str(item.dtype).split(".")[-1], _array(item))
    if isinstance(item, (np.ndarray, np.generic)):
        array = np.array(item)
        name = "string" if array.dtype.kind in "OUS" else array.dtype.name
        return Leaf(path, name, array.astype(str) if name == "string" else array)
    if isinstance(item, (bool, int, float, complex, str)):
        return Leaf(path, "python", np.array(item))
    raise Verdict(
        Outcome.BLOCKED, f"{path} is a {type(item).__name__}; return tensors in plain containers"
    )


def _array(tensor: Any) -> Any:
    tensor = tensor.detach().cpu()
    tensor = tensor.dequantize() if tensor.is_quantized else tensor
    tensor = tensor.to_dense() if "sparse" in str(tensor.layout) else tensor
    name = str(tensor.dtype).split(".")[-1]
    if name == "bfloat16" or name.startswith("float8"):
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

    def walk(shape: Any) -> Any:
        if isinstance(shape, dict):
            return _Fields({key: walk(inner) for key, inner in shape.items()})
        if isinstance(shape, (list, tuple)):
            return type(shape)(walk(inner) for inner in shape)
        if shape is None:
            return None
        _, dtype, array = value.leaves[shape]
        if dtype == "python":
            return array.item()
        tensor = torch.tensor(array.tolist(), dtype=getattr(torch, array.dtype.name))
        return tensor.reshape(array.shape).to(getattr(torch, dtype))

    return walk(value.shape)


def save(path: str, groups: dict[str, list[Value]]) -> None:
    """Equal values give equal bytes, so the file's hash can stand for them."""

    def plain(item: Leaf) -> tuple[Any, ...]:
        return item.path, item.dtype, item.array.dtype.str, item.array.shape, item.array.tobytes()

    data = {k: [(v.shape, [plain(x) for x in v.leaves]) for v in vs] for k, vs in groups.items()}
    with open(path, "wb") as stream:
        marshal.dump(data, stream, 2)


def restore(path: str) -> dict[str, list[Value]]:
    def full(name: str, dtype: str, stored: str, shape: tuple[int, ...], data: bytes) -> Leaf:
        return Leaf(name, dtype, np.frombuffer(data, dtype=stored).reshape(shape).copy())

    with open(path, "rb") as stream:
        data = marshal.load(stream)
    return {k: [Value(s, [full(*x) for x in xs]) for s, xs in vs] for k, vs in data.items()}


def digest(values: list[Value]) -> str:
    """A hash of their structure and every bit of their content."""
    hashed = hashlib.sha256()
    for value in values:
        hashed.update(repr(value.shape).encode())
        for item in value.leaves:
            hashed.update(repr((item.path, item.dtype, item.array.shape)).encode())
            hashed.update(item.array.tobytes())
    return hashed.hexdigest()
