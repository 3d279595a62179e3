"""How far each float may be from its expected value, before that is more than rounding.

Rounding moves a value by a share of its own size. But a value that is small because larger ones
cancelled carries their rounding, so some absolute error has to be allowed too. The danger is that
this forgives a real error in a value that is small in its own right.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np


class Precision(NamedTuple):
    """What rounding can do in one dtype."""

    #: The error allowed relative to a value.
    relative: float
    #: The machine epsilon of the type in which kernels add up such values.
    epsilon: float
    #: Below this, values lose their digits or are flushed to zero.
    underflow: float


_DOUBLE = Precision(1e-6, 2.0**-52, 2.0**-1022)
_SINGLE = Precision(1e-4, 2.0**-23, 2.0**-126)
_EIGHT_BITS = Precision(0.125, 2.0**-23, 2.0**-126)
PRECISIONS = {
    "float64": _DOUBLE,
    "complex128": _DOUBLE,
    "float32": _SINGLE,
    "complex64": _SINGLE,
    "python": _SINGLE,
    "float16": Precision(1e-2, 2.0**-23, 2.0**-23),
    "bfloat16": Precision(5e-2, 2.0**-23, 2.0**-126),
}
# Kernels such as sigmoid and erf promise an absolute error, however small their result is.
_SMALLEST_SCALE = 1e-2
# Masks are filled with -1e4 and beyond.
_HUGE = 9e3
_LARGEST_PEAK = 1e6
# Fewer small values than this are as likely to be chance as a group of their own.
_SMALLEST_GROUP = 4


def precision_of(dtype: str, computed_in: str = "") -> Precision:
    """A float32 output of a half-precision model is only as good as half precision."""
    own = PRECISIONS.get(dtype, _EIGHT_BITS)
    inner = PRECISIONS.get(computed_in, own)
    return inner if inner.relative > own.relative else own


def errors(expected: Any, actual: Any) -> Any:
    """Zero where both have the same infinity or a NaN, and infinite where only one has."""
    if expected.dtype == actual.dtype and expected.dtype.kind in "iu":
        # As floats, two large integers may be the same.
        larger, smaller = np.maximum(expected, actual), np.minimum(expected, actual)
        return (larger.astype(np.uint64) - smaller.astype(np.uint64)).astype(np.float64)
    wide = np.complex128 if "c" in (expected.dtype.kind, actual.dtype.kind) else np.float64
    expected, actual = expected.astype(wide), actual.astype(wide)
    found = np.nan_to_num(np.abs(expected - actual), nan=np.inf, posinf=np.inf)
    found[(expected == actual) | (np.isnan(expected) & np.isnan(actual))] = 0
    return found


def is_ordinary(sizes: Any) -> Any:
    """Which of these magnitudes are finite, and no mask's fill value."""
    ordinary = np.isfinite(sizes)
    ordinary[ordinary] = ~_is_mask(sizes[ordinary])
    return ordinary


def allowed(
    sizes: Any, errors: Any, precision: Precision, rtol: float | None, atol: float | None
) -> Any:
    """The largest error for each value, given flat arrays of finite magnitudes and their errors."""
    relative = sizes * (precision.relative if rtol is None else rtol)
    if atol is not None:
        return relative + atol
    ordinary = (sizes > 0) & ~_is_mask(sizes)
    if not ordinary.any():
        return relative + precision.relative * _SMALLEST_SCALE
    ranked = np.sort(sizes[ordinary])
    scale = _scale(ranked)
    # The output's scale excuses a value's last digits, and never its first.
    last_digits = np.minimum(
        precision.relative * max(scale, _SMALLEST_SCALE), precision.relative**0.5 * sizes
    )
    shown = float(errors[ordinary & (errors <= relative + last_digits)].max(initial=0))
    return relative + np.maximum(last_digits, _noise(ranked, shown, precision))


def _is_mask(sizes: Any) -> Any:
    """A huge fill value, perhaps with scores added to it, says nothing of the other values."""
    largest = sizes.max(initial=0)
    filled = sizes >= max(0.99 * largest, _HUGE)
    rest = sizes[~filled].max(initial=0)
    # A pure tone's spectrum is such peaks too, but with only their last bit left between them.
    are_peaks = largest < _LARGEST_PEAK and rest < 2 * _SINGLE.epsilon * largest
    if filled.all() or are_peaks or rest > largest / 100:
        return np.zeros(sizes.shape, bool)
    return filled


def cancellation(sizes: Any, precision: Precision) -> float:
    """The error that a value near zero may carry from others of the same origin."""
    ranked = np.sort(sizes[(sizes > 0) & ~_is_mask(sizes)])
    return precision.relative * _own_scale(ranked) if ranked.size else 0.0


def _scale(ranked: Any) -> float:
    return 4 * float(ranked[ranked.size // 4])


def _own_scale(ranked: Any) -> float:
    # Cancellation leaves a tenth of the values below a tenth of the scale, and so on down. Where
    # more are small than that, they are small in their own right, and the scale is theirs.
    shares = np.arange(1, ranked.size + 1) / ranked.size
    spread = 2 * (ranked / shares)[_SMALLEST_GROUP - 1 :]
    return float(spread.min(initial=_scale(ranked)))


def _noise(ranked: Any, shown: float, precision: Precision) -> float:
    """The error that may swamp a value near zero. `shown` is the most that sound values have."""
    largest = float(ranked[-1])
    possible = max(precision.relative * _own_scale(ranked), 16 * precision.epsilon * largest)
    # Rounding touches the whole output, so it cannot be much worse in one place than in all others.
    noise = min(possible, 4 * shown)
    # A few large values can agree by chance, so their last bit is allowed, unless they are huge.
    last_bit = 2 * precision.epsilon * min(largest, _HUGE)
    return max(noise, last_bit, precision.underflow)
