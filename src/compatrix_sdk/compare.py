"""Whether two sets of outputs agree."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Mapping
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from . import case, causes, tolerance
from .job import Job, Verdict
from .outcome import Outcome
from .values import Leaf, Value

# An output below this may be nothing but what is left when larger values cancel.
_RESIDUE = 1e-5
_largest_errors: weakref.WeakKeyDictionary[Job, float] = weakref.WeakKeyDictionary()


class Sides(NamedTuple):
    """What gave each set of outputs, for a cause that takes neither to be right."""

    expected: str
    actual: str


class Comparison(NamedTuple):
    """How two outputs, or two sets of them, compare."""

    #: The largest absolute error, allowed or not. It is infinite where no number can say.
    max_error: float = 0.0
    #: The largest error that is not allowed, and its description. None if they agree.
    worst: tuple[float, str] | None = None

    def remarked(self, remark: str) -> Comparison:
        """With more to say of a difference, if there is one."""
        if not self.worst:
            return self
        size, text = self.worst
        return Comparison(self.max_error, (size, f"{text}; {remark}"))


def agree(
    job: Job,
    expected: Sequence[Value],
    actual: Sequence[Value],
    custom: Callable[..., Any] | None = None,
    native: Callable[[int], tuple[Any, Any]] | None = None,
) -> None:
    """Raise a Verdict unless they agree on every input, and show something by that.

    `custom` is the case's own compare(), and `native` gives its two arguments for an input.
    """
    job.stage("match")
    found = compared(job, expected, actual)
    if custom and native:
        found = judged_by_case(job, found, custom, map(native, range(len(expected))))
    conclude(job, found)
    require_evidence(expected)


def conclude(job: Job, found: Comparison) -> None:
    """Record `max_error`, over all of a step's comparisons, and raise on a difference."""
    _largest_errors[job] = max(_largest_errors.get(job, 0.0), found.max_error)
    job.measure(max_error=_largest_errors[job])
    if found.worst:
        raise Verdict(Outcome.MISMATCH, found.worst[1])


def require_evidence(values: Sequence[Value]) -> None:
    """Raise a Verdict for outputs that wrong code would give just as well."""
    lacks = set()
    for value in values:
        for leaf in value.leaves:
            kind = leaf.array.dtype.kind
            if not leaf.array.size:
                lacks.add("empty")
            elif leaf.dtype == "python" and kind == "i":
                lacks.add("a size or another plain integer")
            elif kind in "fc" and not np.isfinite(leaf.array).any():
                lacks.add("NaN" if np.isnan(leaf.array).all() else "infinite")
            else:
                return
    what = " or ".join(sorted(lacks)) or "empty"
    raise Verdict(Outcome.FAIL, f"every output is {what}, which proves nothing")


def compared(
    job: Job,
    expected: Sequence[Value],
    actual: Sequence[Value],
    sides: Sides | None = None,
    computed_in: str = "",
) -> Comparison:
    """Over every input. `computed_in` is a dtype that may be coarser than the outputs' own."""
    if len(expected) != len(actual):
        return _unlike("the run", f"has {len(actual)} results", f"has {len(expected)}", sides)
    max_error = 0.0
    differences = []
    for number, (want, got) in enumerate(zip(expected, actual), 1):
        for found in _of_leaves(job, want, got, sides, computed_in):
            max_error = max(max_error, found.max_error)
            if found.worst:
                size, text = found.worst
                differences.append((size, f"{text} on input {number}"))
    return Comparison(max_error, max(differences, key=lambda one: one[0], default=None))


def difference(job: Job, want: Leaf, got: Leaf) -> tuple[float, str] | None:
    """The largest error and a description, or None if the two agree."""
    return _of_leaf(job, want, got, None, "").worst


def judged_by_case(
    job: Job, found: Comparison, custom: Callable[..., Any], pairs: Iterator[tuple[Any, Any]]
) -> Comparison:
    """The same error, with the verdict of the case's compare() on each pair of arguments."""
    for number, pair in enumerate(pairs, 1):
        try:
            answer = case.call(custom, job.options, *pair)
            if _holds(answer):
                continue
            what = repr(answer) if np.isscalar(answer) else "something false"
            cause = f"compare() returned {what} on input {number}"
        except Exception as error:
            cause = f"compare() on input {number}: {causes.describe(error)}"
        return Comparison(found.max_error, (found.max_error, cause))
    return Comparison(found.max_error)


def _holds(answer: Any) -> bool:
    """None is what an assertion returns. Anything else must be true through and through."""
    if answer is None:
        return True
    if isinstance(answer, Mapping):
        answer = list(answer.values())
    if isinstance(answer, (list, tuple, set, Iterator)):
        parts = list(answer)
        return bool(parts) and all(_holds(part) for part in parts)
    if hasattr(answer, "all"):
        return bool(answer.all())
    return bool(answer)


def _of_leaves(
    job: Job, want: Value, got: Value, sides: Sides | None, computed_in: str
) -> list[Comparison]:
    found = {leaf.path: leaf for leaf in got.leaves}
    paths = [leaf.path for leaf in want.leaves]
    if set(paths) != set(found):
        holds = ", ".join(list(found)[:6]) or "nothing"
        wanted = ", ".join(paths[:6]) or "nothing"
        return [_unlike("the result", f"holds {holds}", f"has {wanted}", sides)]
    return [_of_leaf(job, leaf, found[leaf.path], sides, computed_in) for leaf in want.leaves]


def _unlike(subject: str, got: str, want: str, sides: Sides | None) -> Comparison:
    if sides:
        text = f"{subject} {got} from {sides.actual}, and {want} from {sides.expected}"
    else:
        text = f"{subject} {got}, where the reference {want}"
    return Comparison(np.inf, (np.inf, text))


def _of_leaf(job: Job, want: Leaf, got: Leaf, sides: Sides | None, computed_in: str) -> Comparison:
    path = want.path
    if want.array.shape != got.array.shape:
        return _unlike(path, f"has shape {got.array.shape}", f"has {want.array.shape}", sides)
    if want.dtype != got.dtype and "python" not in (want.dtype, got.dtype):
        return _unlike(path, f"is {got.dtype}", f"is {want.dtype}", sides)
    expected, actual = want.array.ravel(), got.array.ravel()
    if expected.dtype.kind in "US" or actual.dtype.kind in "US":
        for wanted, given in zip(expected.tolist(), actual.tolist()):
            if wanted != given:
                return _unlike(path, f"holds {given!r:.60}", f"has {wanted!r:.60}", sides)
        return Comparison()
    if np.array_equal(expected, actual):
        return Comparison()
    with np.errstate(all="ignore"):
        errors = _errors(expected, actual)
        if expected.dtype.kind in "biu":
            wrong = expected != actual
        else:
            inner = computed_in or job.options.get("dtype", "")
            wrong = errors > _allowed(job, expected, errors, want.dtype, inner)
    if not wrong.any():
        return Comparison(float(errors.max()))
    at = np.where(wrong, errors, -1).argmax()
    text = f"{path} differs by up to {errors[at]:.3g} ({_pair(expected[at], actual[at], sides)}; "
    text += f"{int(wrong.sum())} of {wrong.size} values"
    if job.atol is None and errors.max() < _RESIDUE and np.abs(expected).max() < _RESIDUE:
        text += "; if it is meant to be zero, set atol"
    return Comparison(float(errors.max()), (float(errors[at]), text + ")"))


def _errors(expected: Any, actual: Any) -> Any:
    """Zero where both have the same infinity or a NaN, and infinite where only one has."""
    wide = np.complex128 if "c" in (expected.dtype.kind, actual.dtype.kind) else np.float64
    expected, actual = expected.astype(wide), actual.astype(wide)
    errors = np.nan_to_num(np.abs(expected - actual), nan=np.inf, posinf=np.inf)
    errors[(expected == actual) | (np.isnan(expected) & np.isnan(actual))] = 0
    return errors


def _allowed(job: Job, expected: Any, errors: Any, dtype: str, computed_in: str) -> Any:
    finite = np.isfinite(expected)
    sizes = np.abs(expected[finite]).astype(np.float64)
    precision = tolerance.precision_of(dtype, computed_in)
    limits = np.zeros(expected.shape)
    limits[finite] = tolerance.allowed(sizes, errors[finite], precision, job.rtol, job.atol)
    return limits


def _pair(expected: Any, actual: Any, sides: Sides | None) -> str:
    # Six digits would print two large integers alike.
    spec = "d" if expected.dtype.kind in "iu" and actual.dtype.kind in "iu" else ".6g"
    want, got = format(expected.item(), spec), format(actual.item(), spec)
    if sides:
        return f"{got} from {sides.actual}, {want} from {sides.expected}"
    return f"{got}, expected {want}"
