"""Spares the dynamo exporter work that it repeats for every export, with the same result.

For a small model that is most of its time. Each shortcut is skipped where a release lacks the name.
"""

from __future__ import annotations

import collections.abc
import contextlib
import functools
import importlib
import typing
from typing import Any, Iterator


def _module(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


@functools.lru_cache(maxsize=None)
def keep_operator_library() -> None:
    """For a process that exports many times: read onnxscript's operators once."""
    apis = _module("onnxscript._framework_apis.torch_2_5")
    if hasattr(apis, "get_torchlib_ops"):
        once = functools.lru_cache(None)(apis.get_torchlib_ops)
        apis.get_torchlib_ops = lambda: list(once())
    schemas = _module("torch.onnx._internal.exporter._schemas")
    if hasattr(schemas, "op_signature_from_function"):
        function = schemas.op_signature_from_function
        schemas.op_signature_from_function = functools.lru_cache(None)(function)
    # An export evaluates one annotation there 25,000 times, and only typing's Callable remembers.
    operators = _module("torch._ops")
    if getattr(operators, "Callable", None) is collections.abc.Callable:
        operators.Callable = typing.Callable


@contextlib.contextmanager
def one_scan_of_operators() -> Iterator[None]:
    """torch looks for newly loaded C++ operators dozens of times within one export."""
    utils = _module("torch._export.utils")
    scan = getattr(utils, "_materialize_cpp_cia_ops", None)
    if scan is None:
        yield
        return
    utils._materialize_cpp_cia_ops = functools.lru_cache(None)(scan)
    try:
        yield
    finally:
        utils._materialize_cpp_cia_ops = scan
