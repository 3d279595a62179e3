"""A few numbers that stand for a check's outputs in its row, so that cells can be compared.

Each value is added to one of a few sums, with a random sign. Both choices are the same in every
cell, so the distance between two cells' sums is about that between their outputs.
Large values would drown the errors of small ones in those sums, so there are also sums of the
values' logarithms. `compatrix/model/sketch.py` reads it.
"""

from __future__ import annotations

import hashlib
import json
from typing import Any, Sequence

import numpy as np

from . import compare, rounding, tolerance
from .job import Job
from .rounding import Rounding
from .values import Leaf, Value

#: The estimate of a distance is then good to about an eighth.
_SUMS = 32
_LOG_SUMS = 16
#: For each logarithmic view, the size below which a value counts by its absolute error.
_LOG_FLOORS = (1.0, 1e-3)
_MOST_OUTPUTS = 64
#: Values far beyond this are drawn in, or a mask's would leave no digits for the others.
_LARGE = 1e6
#: What NaN and the two infinities count as. No finite value is drawn to these.
_NOT_FINITE = {"nan": 3e9, "posinf": 2e9, "neginf": -2e9}


def leave(
    job: Job,
    subject: str,
    outputs: Sequence[Value],
    measured: Rounding | None,
    random: Sequence[str] = (),
) -> None:
    """Put it in the row. `subject` is a hash of what was run, and on which inputs.

    `random` names the outputs that were left out.
    """
    paths = {leaf.path for value in outputs for leaf in value.leaves}
    groups: dict[str, list[tuple[Leaf, Any]]] = {}
    for index, value in enumerate(outputs):
        for leaf in value.leaves:
            # A list of dicts, as ZipMap gives, has a path for each number.
            name = leaf.path if len(paths) <= _MOST_OUTPUTS else leaf.path.partition("[")[0]
            moved = measured.moved[index].get(leaf.path) if measured else None
            groups.setdefault(name, []).append((leaf, moved))
    measured = measured or Rounding([])
    sketches = {name: _of_output(job, own, measured) for name, own in groups.items()}
    sketch = {"subject": subject[:20], "outputs": sketches, "random": list(random)}
    job.tell({"sketch": json.dumps(sketch, separators=(",", ":"))})


def _of_output(job: Job, leaves: list[tuple[Leaf, Any]], measured: Rounding) -> dict[str, Any]:
    """Each leaf comes with what rounding alone does to it."""
    form, integers = hashlib.sha256(), hashlib.sha256()
    sums = _Sums(_SUMS)
    squares = np.zeros(3)
    for leaf, moved in leaves:
        form.update(repr((leaf.path, leaf.dtype, leaf.array.shape)).encode())
        flat = leaf.array.ravel()
        if flat.dtype.kind in "US":
            form.update(repr(flat.tolist()).encode())
            continue
        if flat.dtype.kind in "iu":
            # The sums are floats, which lose the last digits of a large one.
            integers.update(flat.tobytes())
        with np.errstate(all="ignore"):
            squares += _squares(job, leaf, moved)
            numbers = np.concatenate([flat.real, flat.imag]) if flat.dtype.kind == "c" else flat
            drawn_in = np.nan_to_num(_drawn_in(numbers.astype(np.float64)), **_NOT_FINITE)
        sums.add(drawn_in)
    norm, allowed, noise = np.sqrt(squares).tolist()
    margin = rounding.QUANTISED_MARGIN if measured.is_quantised else rounding.MARGIN
    if all(leaf.path in measured.residues for leaf, _ in leaves):
        excused = margin * noise
    elif noise > rounding.UNSTABLE_SHARE * norm:
        excused = 0.0
    else:
        excused = min(margin * noise, measured.largest_share * norm)
    return {
        "form": form.hexdigest()[:12],
        "integers": integers.hexdigest()[:12],
        "shape": list(leaves[-1][0].array.shape),
        "sums": sums.totals(),
        "norm": norm,
        "tolerance": allowed,
        "rounding": noise,
        "excused": excused,
        "logarithms": _logarithms(job, leaves),
    }


class _Sums:
    def __init__(self, size: int) -> None:
        self._random = np.random.RandomState(0)
        self._sums = np.zeros(size)
        self._count = 0

    def add(self, numbers: Any) -> None:
        signs = self._random.randint(0, 2, numbers.size) * 2 - 1
        places = np.arange(self._count, self._count + numbers.size) % self._sums.size
        self._sums += np.bincount(places, numbers * signs, self._sums.size)
        self._count += numbers.size

    def totals(self) -> list[float]:
        return [float(total) for total in self._sums[: self._count]]


def _logarithms(job: Job, leaves: list[tuple[Leaf, Any]]) -> list[dict[str, Any]]:
    """Views of its floats in which each counts by its relative error."""
    floats = [_with_limits(job, *one) for one in leaves if one[0].array.dtype.kind in "fc"]
    if not floats:
        return []
    numbers, allowed, noise = map(np.concatenate, zip(*floats))
    views = []
    for floor in _LOG_FLOORS:
        sums = _Sums(_LOG_SUMS)
        sums.add(_logarithm(numbers, floor))
        view: dict[str, Any] = {"sums": sums.totals()}
        for name, errors in (("tolerance", allowed), ("excused", rounding.MARGIN * noise)):
            # The whole width, so that the error of the estimate raises no alarm.
            widths = _logarithm(numbers + errors, floor) - _logarithm(numbers - errors, floor)
            view[name] = float(np.linalg.norm(widths))
        views.append(view)
    return views


def _with_limits(job: Job, leaf: Leaf, moved: Any) -> tuple[Any, Any, Any]:
    """Its values, their usual tolerance, and what rounding does to values of their size."""
    flat = leaf.array.ravel()
    numbers = (np.abs(flat) if flat.dtype.kind == "c" else flat).astype(np.float64)
    # The plain sums tell where one cell has a number and another has not.
    numbers[~np.isfinite(numbers)] = 0
    sizes, noise = np.abs(numbers), np.zeros(numbers.shape)
    inner = job.options.get("dtype", "")
    with np.errstate(all="ignore"):
        allowed = compare.allowed(job, numbers, noise, leaf.dtype, inner)
        if job.atol is None:
            allowed += tolerance.cancellation(sizes, tolerance.precision_of(leaf.dtype, inner))
        if moved is not None and moved.shape == leaf.array.shape and flat.size:
            noise = rounding.of_its_size(sizes, np.nan_to_num(moved.ravel(), posinf=0))
    return numbers, allowed, noise.astype(np.float64)


def _logarithm(numbers: Any, floor: float) -> Any:
    return np.arcsinh(np.clip(numbers, -1e300, 1e300) / floor)


def _squares(job: Job, leaf: Leaf, moved: Any) -> list[float]:
    """The squared norms of its values, of their usual tolerance, and of what rounding does."""
    flat = leaf.array.ravel()
    sizes = np.abs(flat.astype(np.complex128 if flat.dtype.kind == "c" else np.float64))
    ordinary = tolerance.is_ordinary(sizes)
    sizes = sizes[ordinary]
    allowed = noise = np.zeros(sizes.shape)
    if flat.dtype.kind in "fc":
        inner = job.options.get("dtype", "")
        allowed = compare.allowed(job, flat[ordinary], allowed, leaf.dtype, inner)
    if moved is not None and moved.shape == leaf.array.shape:
        # Where even its shape changes, it has moved as far as it is large.
        noise = np.where(np.isinf(moved.ravel()[ordinary]), sizes, moved.ravel()[ordinary])
    base = _drawn_in(sizes)
    parts = (base, _drawn_in(sizes + allowed) - base, _drawn_in(sizes + noise) - base)
    return [float(np.square(part[np.isfinite(part)]).sum()) for part in parts]


def _drawn_in(numbers: Any) -> Any:
    sizes = np.abs(numbers)
    return np.where(
        sizes > _LARGE, np.sign(numbers) * _LARGE * (1 + np.log(sizes / _LARGE)), numbers
    )
