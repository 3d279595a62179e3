"""Whether two sets of outputs agree."""

from __future__ import annotations

from typing import Any, Callable, Sequence

import numpy as np

from . import case, causes
from .job import Job, Verdict
from .outcome import Outcome
from .values import Leaf, Value

#: For each dtype, the error allowed relative to a value, and to the output's typical value.
TOLERANCES = {
    "float64": 1e-6,
    "complex128": 1e-6,
    "float32": 1e-4,
    "complex64": 1e-4,
    "python": 1e-4,
    "float16": 1e-2,
    "bfloat16": 5e-2,
}
# Below this an output is mostly rounding noise, and scaling further would only compare the noise.
_SMALLEST_SCALE = 1e-2


def agree(
    job: Job,
    expected: Sequence[Value],
    actual: Sequence[Value],
    custom: Callable[..., Any] | None = None,
    native: Callable[[int], tuple[Any, Any]] | None = None,
) -> None:
    """Raise a Verdict unless they agree on every input.

    `custom` is the case's own compare(), and `native` gives its two arguments for an input.
    """
    job.stage("match")
    if custom and native:
        for index in range(len(expected)):
            pair = native(index)
            try:
                result = case.call(custom, job.options, *pair)
            except Exception as error:
                cause = f"compare() on input {index + 1}: {causes.describe(error)}"
                raise Verdict(Outcome.MISMATCH, cause) from error
            if isinstance(result, (bool, np.bool_)) and not result:
                raise Verdict(Outcome.MISMATCH, f"compare() returned False on input {index + 1}")
    else:
        differences = [
            (size, f"{text} on input {number}")
            for number, (want, got) in enumerate(zip(expected, actual), 1)
            for size, text in _differences(job, want, got)
        ]
        if differences:
            raise Verdict(Outcome.MISMATCH, max(differences, key=lambda found: found[0])[1])
    require_evidence(expected)


def require_evidence(values: Sequence[Value]) -> None:
    arrays = [leaf.array for value in values for leaf in value.leaves if leaf.array.size]
    if not arrays:
        raise Verdict(Outcome.FAIL, "every output is empty, which proves nothing")
    if all(array.dtype.kind in "fc" and np.isnan(array).all() for array in arrays):
        raise Verdict(Outcome.FAIL, "every output is NaN, which proves nothing")


def _differences(job: Job, want: Value, got: Value) -> list[tuple[float, str]]:
    found = {leaf.path: leaf for leaf in got.leaves}
    paths = [leaf.path for leaf in want.leaves]
    if set(paths) != set(found):
        listed = (", ".join(list(names)[:6]) or "nothing" for names in (found, paths))
        return [(np.inf, "the result holds {}, where the reference has {}".format(*listed))]
    differences = (difference(job, leaf, found[leaf.path]) for leaf in want.leaves)
    return [one for one in differences if one]


def difference(job: Job, want: Leaf, got: Leaf) -> tuple[float, str] | None:
    """The largest error and a description, or None if the two agree."""
    a, b, path = want.array, got.array, want.path
    if a.shape != b.shape:
        return np.inf, f"{path} has shape {b.shape}, where the reference has {a.shape}"
    if want.dtype != got.dtype and "python" not in (want.dtype, got.dtype):
        return np.inf, f"{path} is {got.dtype}, where the reference is {want.dtype}"
    if a.dtype.kind in "US":
        return None if np.array_equal(a, b) else (np.inf, f"{path} holds other text")
    inexact = a.dtype.kind not in "biu"
    wide = np.complex128 if "c" in (a.dtype.kind, b.dtype.kind) else np.float64
    with np.errstate(all="ignore"):
        x, y = a.astype(wide), b.astype(wide)
        error = np.nan_to_num(np.abs(x - y), nan=np.inf, posinf=np.inf)
        if inexact:
            rtol, atol = _tolerances(job, want.dtype, x)
            wrong = ~np.isclose(y, x, rtol=rtol, atol=atol, equal_nan=True)
        else:
            wrong = np.asarray(a != b)
    if not wrong.any():
        return None
    at = np.unravel_index(np.where(wrong, error, -1).argmax(), a.shape)
    largest = float(error[at])
    return largest, (
        f"{path} differs by up to {largest:.3g} ({y[at]:.6g}, expected {x[at]:.6g}; "
        f"{int(wrong.sum())} of {a.size} values)"
    )


def _tolerances(job: Job, dtype: str, expected: Any) -> tuple[float, float]:
    # A float32 output of a half-precision model is only as good as half precision.
    base = max(TOLERANCES.get(dtype, 0.125), TOLERANCES.get(job.options.get("dtype", ""), 0))
    sizes = np.abs(expected[np.isfinite(expected) & (expected != 0)])
    # A mask's huge fill value must not excuse an error elsewhere, however much it covers.
    if sizes.size and sizes.max() >= 1e4 and sizes.min() < sizes.max() / 100:
        sizes = sizes[sizes < sizes.max()]
    scale = float(np.sort(sizes)[sizes.size // 4]) * 4 if sizes.size else 0.0
    return (
        base if job.rtol is None else job.rtol,
        base * max(scale, _SMALLEST_SCALE) if job.atol is None else job.atol,
    )
