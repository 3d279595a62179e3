"""Whether two sets of outputs agree."""

from __future__ import annotations

import weakref
from collections.abc import Iterator, Mapping
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from . import case, causes, rounding, tolerance
from .job import Job, Verdict
from .outcome import Outcome
from .rounding import Measure, Rounding
from .values import Leaf, Value

# An output below this may be nothing but what is left when larger values cancel.
_RESIDUE = 1e-5
_largest_errors: weakref.WeakKeyDictionary[Job, float] = weakref.WeakKeyDictionary()


class Sides(NamedTuple):
    """What gave each set of outputs, for a cause that takes neither to be right."""

    expected: str
    actual: str


class _Terms(NamedTuple):
    sides: Sides | None = None
    computed_in: str = ""
    rounding: Rounding | None = None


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
    measure: Measure | None = None,
) -> None:
    """Raise a Verdict unless they agree on every input, and show something by that.

    `custom` is the case's own compare(), and `native` gives its two arguments for an input.
    """
    job.stage("match")
    found = compared(job, expected, actual, measure=None if custom else measure)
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
    measure: Measure | None = None,
) -> Comparison:
    """Over every input. `computed_in` is a dtype that may be coarser than the outputs' own.

    `measure` is called only where the usual tolerance is not enough, and the case has none.
    """
    if len(expected) != len(actual):
        return _unlike("the run", f"has {len(actual)} results", f"has {len(expected)}", sides)
    found = _of_inputs(job, expected, actual, _Terms(sides, computed_in))
    if not found.worst or not measure or has_own_tolerance(job):
        return found
    measured = measure()
    job.stage("match")
    if measured is None:
        return found
    moved = [float(one.max(initial=0)) for own in measured.moved for one in own.values()]
    job.measure(rounding=max(moved, default=0.0))
    return _of_inputs(job, expected, actual, _Terms(sides, computed_in, measured))


def has_own_tolerance(job: Job) -> bool:
    return job.rtol is not None or job.atol is not None


def _of_inputs(
    job: Job, expected: Sequence[Value], actual: Sequence[Value], terms: _Terms
) -> Comparison:
    max_error = 0.0
    differences = []
    for index, (want, got) in enumerate(zip(expected, actual)):
        moved = terms.rounding.moved[index] if terms.rounding else {}
        for found in _of_leaves(job, want, got, terms, moved):
            max_error = max(max_error, found.max_error)
            if found.worst:
                size, text = found.worst
                differences.append((size, f"{text} on input {index + 1}"))
    return Comparison(max_error, max(differences, key=lambda one: one[0], default=None))


def difference(job: Job, want: Leaf, got: Leaf) -> tuple[float, str] | None:
    """The largest error and a description, or None if the two agree."""
    return _of_leaf(job, want, got, _Terms(), None).worst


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
    job: Job, want: Value, got: Value, terms: _Terms, moved: Mapping[str, Any]
) -> list[Comparison]:
    found = {leaf.path: leaf for leaf in got.leaves}
    paths = [leaf.path for leaf in want.leaves]
    if set(paths) != set(found):
        holds = ", ".join(list(found)[:6]) or "nothing"
        wanted = ", ".join(paths[:6]) or "nothing"
        return [_unlike("the result", f"holds {holds}", f"has {wanted}", terms.sides)]
    return [_of_leaf(job, one, found[one.path], terms, moved.get(one.path)) for one in want.leaves]


def _unlike(subject: str, got: str, want: str, sides: Sides | None) -> Comparison:
    if sides:
        text = f"{subject} {got} from {sides.actual}, and {want} from {sides.expected}"
    else:
        text = f"{subject} {got}, where the reference {want}"
    return Comparison(np.inf, (np.inf, text))


def _of_leaf(job: Job, want: Leaf, got: Leaf, terms: _Terms, moved: Any) -> Comparison:
    """`moved` is what rounding alone does to each value, if that was measured."""
    path, sides = want.path, terms.sides
    if want.array.shape != got.array.shape:
        found = _unlike(path, f"has shape {got.array.shape}", f"has {want.array.shape}", sides)
        if moved is not None and np.isinf(moved).any():
            return found.remarked("rounding alone changes its shape")
        return found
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
        errors = tolerance.errors(expected, actual)
        if expected.dtype.kind in "biu":
            wrong = expected != actual
        else:
            inner = terms.computed_in or job.options.get("dtype", "")
            wrong = errors > allowed(job, expected, errors, want.dtype, inner)
        is_measured = moved is not None and moved.shape == want.array.shape
        if terms.rounding and is_measured:
            moved = moved.ravel()
            wrong &= rounding.is_beyond(want, got, errors, moved, terms.rounding)
    if not wrong.any():
        return Comparison(float(errors.max()))
    at = np.where(wrong, errors, -1).argmax()
    text = f"{path} differs by up to {errors[at]:.3g} ({_pair(expected[at], actual[at], sides)}; "
    text += f"{int(wrong.sum())} of {wrong.size} values"
    if job.atol is None and errors.max() < _RESIDUE and np.abs(expected).max() < _RESIDUE:
        text += "; if it is meant to be zero, set atol"
    if terms.rounding and path in terms.rounding.residues:
        text += "; rounding leaves less than that where its values cancel"
    elif is_measured and rounding.share_of(expected, moved) > rounding.UNSTABLE_SHARE:
        text += "; the model is unstable, as rounding alone changes this output too"
    return Comparison(float(errors.max()), (float(errors[at]), text + ")"))


def allowed(job: Job, expected: Any, errors: Any, dtype: str, computed_in: str) -> Any:
    """The usual tolerance of each value in a flat array of floats."""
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
