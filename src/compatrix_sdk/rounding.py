"""What rounding alone does to a model's outputs, as measured by runs that round otherwise.

`tolerance` knows what rounding does to one value. A deep model magnifies that, and a quantised one
turns it into whole steps, each to a degree that only the model itself can show.
"""

from __future__ import annotations

from typing import Any, Callable, Iterable, NamedTuple, Optional, Sequence

import numpy as np

from . import causes, tolerance
from .values import Leaf, Value

#: The largest share by which a value is changed, to stand for a kernel that rounds otherwise.
NUDGES = {"float32": 4 * 2.0**-23, "float16": 2.0**-10, "bfloat16": 2.0**-7}
RUNS = 3
#: A change is beyond rounding at this many times the most that those runs showed.
MARGIN = 4
#: Flipped steps add up to much the same in every run, so less is needed.
QUANTISED_MARGIN = 2
#: An output that moves by more than this share of its norm has changed, whatever moved it.
LARGEST_SHARE = 0.25
#: The same in float32 throughout. A kernel that loses more digits than that is itself the fault.
_LARGEST_FINE_SHARE = 0.01
#: Where rounding alone moves an output by this share, the model is unstable, and has no excuse.
UNSTABLE_SHARE = 0.5
#: Nudges this many times as large tell an unstable output from one that is only residue.
_COARSE = 1024


class Rounding(NamedTuple):
    #: For each input and the path of each output, the most that each value moved.
    moved: list[dict[str, Any]]
    is_quantised: bool = False
    #: Whether any of it is in half precision.
    is_half: bool = False
    #: The outputs that are nothing but what rounding leaves where larger values cancel.
    residues: Sequence[str] = ()

    @property
    def largest_share(self) -> float:
        return LARGEST_SHARE if self.is_quantised or self.is_half else _LARGEST_FINE_SHARE


#: Measures it, which takes a few runs. None where it cannot be measured.
Measure = Callable[[], Optional[Rounding]]


def measured(
    plain: Callable[[], Sequence[Value]],
    nudged: Callable[[int], Sequence[Value]],
    is_quantised: bool = False,
    is_half: bool = False,
) -> Rounding | None:
    """Each function runs the model on every input. `nudged` takes a multiple of `NUDGES`."""
    try:
        outputs = plain()
        for value in outputs:
            is_half = is_half or any("float16" in leaf.dtype for leaf in value.leaves)
        moved = _moved(outputs, [nudged(1) for _ in range(RUNS)])
        residues = []
        unstable = _paths_that_moved(outputs, moved, UNSTABLE_SHARE)
        if unstable and not is_quantised and not is_half:
            # Residue grows with the nudge. An unstable output is of its own size, however it moves.
            coarse = _moved(outputs, [nudged(_COARSE) for _ in range(RUNS)])
            residues = sorted(unstable & _paths_that_moved(outputs, coarse, _COARSE / MARGIN))
            for own, larger in zip(moved, coarse):
                for path in residues:
                    own[path] = larger[path] / _COARSE
    except Exception as error:
        print(f"the effect of rounding could not be measured: {causes.describe(error)}")
        return None
    return Rounding(moved, is_quantised, is_half, residues)


def _moved(outputs: Sequence[Value], runs: Sequence[Sequence[Value]]) -> list[dict[str, Any]]:
    moved = []
    for value, *others in zip(outputs, *runs):
        arrays = [{leaf.path: leaf.array for leaf in other.leaves} for other in others]
        own = {}
        for leaf in value.leaves:
            if leaf.array.dtype.kind not in "US":
                own[leaf.path] = _most_moved(leaf.array, [one.get(leaf.path) for one in arrays])
        moved.append(own)
    return moved


def _paths_that_moved(
    outputs: Sequence[Value], moved: Sequence[dict[str, Any]], share: float
) -> set[str]:
    """The float outputs that keep their shape, and move by more than this share on every input."""
    found = []
    for value, own in zip(outputs, moved):
        paths = set()
        for path, _, array in value.leaves:
            is_lined_up = array.dtype.kind == "f" and np.isfinite(own[path]).all()
            if is_lined_up and share_of(array.ravel(), own[path].ravel()) > share:
                paths.add(path)
        found.append(paths)
    return set.intersection(*found)


def _most_moved(array: Any, others: Iterable[Any]) -> Any:
    """Infinite throughout if even its shape changes."""
    most = np.zeros(array.shape, np.float32)
    for other in others:
        if other is None or other.shape != array.shape:
            return np.full(array.shape, np.inf, np.float32)
        with np.errstate(all="ignore"):
            errors = tolerance.errors(array.ravel(), other.ravel()).astype(np.float32)
        # A mask's fill value overflows when it is nudged.
        errors[~np.isfinite(errors)] = 0
        most = np.maximum(most, errors.reshape(array.shape))
    return most


def nudge_factors(random: Any, shape: Sequence[int], dtype: str, times: int) -> Any:
    """What to multiply an array of this dtype by. `random` is a numpy RandomState."""
    size = times * NUDGES[dtype]
    return np.asarray(random.uniform(1 - size, 1 + size, tuple(shape)))


def frozen(found: Rounding | None) -> list[Value]:
    """For `values.save`."""
    if found is None:
        return []
    kept = []
    for moved in found.moved:
        leaves = [Leaf(path, "float32", array) for path, array in moved.items()]
        kept.append(Value(tuple(found[1:]), leaves))
    return kept


def thawed(kept: Sequence[Value]) -> Rounding | None:
    if not kept:
        return None
    moved = [{leaf.path: leaf.array for leaf in value.leaves} for value in kept]
    return Rounding(moved, *kept[0].shape)


def share_of(expected: Any, errors: Any) -> float:
    """The norm of the errors over that of the values, for flat arrays. Masks count in neither."""
    sizes = np.abs(expected.astype(np.complex128 if expected.dtype.kind == "c" else np.float64))
    counted = tolerance.is_ordinary(sizes)
    norm, error = np.linalg.norm(sizes[counted]), np.linalg.norm(errors[counted].astype(float))
    if not error:
        return 0.0
    return float(error / norm) if norm else np.inf


def is_beyond(want: Leaf, got: Leaf, errors: Any, moved: Any, found: Rounding) -> Any:
    """Which values differ by more than rounding explains. `errors` and `moved` are flat."""
    if want.path in found.residues:
        return errors > MARGIN * moved.max()
    expected, is_quantised = want.array.ravel(), found.is_quantised
    differs = errors > 0
    if not np.isfinite(moved).all():
        return differs
    if expected.dtype.kind in "biu" and not (is_quantised and expected.dtype.itemsize == 1):
        return differs & ~_are_close_calls(differs, moved > 0, is_quantised)
    share = share_of(expected, errors)
    if share > found.largest_share or share_of(expected, moved) > UNSTABLE_SHARE:
        return differs
    sizes = np.abs(expected.astype(np.complex128))
    if not is_quantised:
        return errors > MARGIN * of_its_size(sizes, moved)
    # One flipped step can come out anywhere, so the whole output is judged: by its largest step,
    # by its direction, which is what a cosine measures, and by its labels.
    counted = tolerance.is_ordinary(sizes)
    step = float(moved[counted].max(initial=0))
    if share > QUANTISED_MARGIN * share_of(expected, moved):
        return differs
    beyond = errors > MARGIN * np.where(counted, step, moved)
    return beyond | (differs & _has_lost_label(want.array, got.array, step))


def _are_close_calls(differs: Any, has_moved: Any, is_quantised: bool) -> Any:
    """Which labels may differ. In a quantised model, more are close calls than a few runs show."""
    if is_quantised and differs.sum() <= min(2 * has_moved.sum(), LARGEST_SHARE * differs.size):
        return differs
    return has_moved


def of_its_size(sizes: Any, moved: Any) -> Any:
    """For each value, the most that any moved which is not much larger.

    So large values lend nothing to small ones. The smallest tenth count as one size, since a value
    that cancelled to near zero moves as its neighbours do.
    """
    order = np.argsort(sizes, kind="stable")
    most = np.maximum.accumulate(moved[order])
    last = np.searchsorted(sizes[order], 4 * sizes, side="right") - 1
    return most[np.maximum(last, sizes.size // 10)]


def _has_lost_label(want: Any, got: Any, step: float) -> Any:
    """Flat, and true along each last axis whose top value lost a lead that rounding cannot undo."""
    if not want.ndim:
        return np.zeros(1, bool)
    scores = want.astype(np.float64)
    chosen = np.take_along_axis(scores, got.argmax(-1)[..., None], -1)
    lost = scores.max(-1, keepdims=True) - chosen > 2 * step
    return np.broadcast_to(lost, want.shape).ravel()
