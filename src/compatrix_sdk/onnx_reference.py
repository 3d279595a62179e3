"""onnx's reference implementation, as a second opinion. It is plain numpy, and can be very slow."""

from __future__ import annotations

import contextlib
import copy
import signal
from typing import Any, Iterator

import numpy as np
import onnx

from . import causes, feeds, structure, values

NAME = "onnx's reference implementation"
MAX_SECONDS = 10
MAX_VALUES = 30_000_000
# It has each operator in its newest form, and runs some older forms as if they were that.
_OLDEST_TRUSTED_OPSET = 19


class CannotRun(Exception):
    """It has no opinion on this graph, for the reason given."""


class _OutOfTime(BaseException):
    """No Exception, so that the evaluator's own handlers let it through."""


def run(path_or_model: Any, given: list[dict[str, Any]]) -> list[list[Any]]:
    """For each set of inputs, the outputs in the types that the graph declares."""
    try:
        with _time_limit(), np.errstate(all="ignore"):
            return _evaluate(_loaded(path_or_model, given), given)
    except _OutOfTime:
        raise CannotRun(f"{NAME} needs more than the limit of {MAX_SECONDS} s") from None
    except CannotRun:
        raise
    except Exception as error:
        raise CannotRun(f"{NAME} cannot run this graph: {causes.describe(error)}") from error


def _loaded(source: Any, given: list[dict[str, Any]]) -> Any:
    is_path = isinstance(source, str)
    model = onnx.load(source, load_external_data=False) if is_path else source
    count = sum(np.prod(tensor.dims, dtype=float) for tensor in model.graph.initializer)
    count += sum(leaf.array.size for leaf in values.freeze(given).leaves)
    if count > MAX_VALUES:
        raise CannotRun(f"weights and inputs exceed the limit of {MAX_VALUES:,} values for {NAME}")
    if any(node.op_type == "DictVectorizer" for node in model.graph.node):
        raise CannotRun(f"{NAME} gives DictVectorizer's output without its first dimension")
    if is_path:
        model = onnx.load(source)
    opset = structure.opset_of(model)
    # The converter leaves functions at their old opset.
    if opset and opset < _OLDEST_TRUSTED_OPSET and not model.functions:
        from onnx import version_converter

        with contextlib.suppress(Exception):
            return version_converter.convert_version(model, _OLDEST_TRUSTED_OPSET)
    return model


def _evaluate(model: Any, given: list[dict[str, Any]]) -> list[list[Any]]:
    from onnx.reference import ReferenceEvaluator

    evaluator = ReferenceEvaluator(model)
    results = []
    for feed in given:
        # An optional input may be left out, and a kernel may write into its input.
        own = dict.fromkeys(one.name for one in feeds.required_inputs(model))
        own.update(copy.deepcopy(feed))
        outputs = evaluator.run(None, own)
        results.append(
            [_typed(output, one.type) for output, one in zip(outputs, model.graph.output)]
        )
    return results


def _typed(output: Any, declared: Any) -> Any:
    """numpy widens a type where ONNX does not."""
    if declared.HasField("optional_type"):
        # It holds an optional value as a list of one.
        inner = declared.optional_type.elem_type
        if isinstance(output, list) and not inner.HasField("sequence_type"):
            (output,) = output
        return None if output is None else _typed(output, inner)
    if declared.HasField("sequence_type"):
        return [_typed(one, declared.sequence_type.elem_type) for one in output]
    if not declared.tensor_type.elem_type:
        return output
    dtype, array = feeds.dtype_name(declared.tensor_type.elem_type), np.asarray(output)
    rank = len(declared.tensor_type.shape.dim)
    if rank and rank != array.ndim:
        raise CannotRun(f"{NAME} gives shape {array.shape} for an output of {rank} dimensions")
    if dtype == "bfloat16":
        if array.dtype.kind == "u":
            raise CannotRun(f"in this onnx, {NAME} has no arithmetic for bfloat16")
        return values.Leaf("", dtype, values.as_bfloat16(array))
    return array if dtype == "string" else array.astype(dtype)


@contextlib.contextmanager
def _time_limit() -> Iterator[None]:
    """In time on the CPU, so that a busy machine gets the same verdict."""

    def stop(*_: object) -> None:
        raise _OutOfTime

    before = signal.signal(signal.SIGPROF, stop)
    signal.setitimer(signal.ITIMER_PROF, MAX_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, before)
