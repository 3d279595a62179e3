"""The Python values that a trace took from tensors, and so baked in."""

from __future__ import annotations

import contextlib
import os
import sys
import warnings
from typing import Any, Iterator, NamedTuple

import torch

_CONVERSIONS = ("__bool__", "__int__", "__float__", "__index__", "__len__", "item", "tolist")


class Decision(NamedTuple):
    file: str
    line: int
    value: Any


def trace(model: Any, arguments: tuple[Any, ...]) -> dict[tuple[str, int], str]:
    """Trace as the exporter does. Returns the TracerWarnings by their place."""
    with warnings.catch_warnings(record=True) as caught, torch.no_grad():
        warnings.simplefilter("always")
        torch.jit._get_trace_graph(model, arguments, strict=False)
    ours = [one for one in caught if issubclass(one.category, torch.jit.TracerWarning)]
    return {(one.filename, one.lineno): str(one.message).split(". ")[0] for one in ours}


def decisions(model: Any, arguments: tuple[Any, ...]) -> list[Decision]:
    made: list[Decision] = []
    with _watching(made):
        trace(model, arguments)
    return made


@contextlib.contextmanager
def _watching(made: list[Decision]) -> Iterator[None]:
    def watched(original: Any) -> Any:
        def convert(tensor: Any) -> Any:
            value, frame = original(tensor), sys._getframe(1)
            made.append(Decision(frame.f_code.co_filename, frame.f_lineno, value))
            return value

        return convert

    originals = {name: getattr(torch.Tensor, name) for name in _CONVERSIONS}
    for name, original in originals.items():
        setattr(torch.Tensor, name, watched(original))
    try:
        yield
    finally:
        for name, original in originals.items():
            setattr(torch.Tensor, name, original)


def short(path: str) -> str:
    if "site-packages/" in path:
        return path.rpartition("site-packages/")[2]
    return os.path.basename(path)
