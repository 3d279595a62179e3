"""Inputs for a model that comes with none: seeded, of sizes that it takes, and with an effect."""

from __future__ import annotations

from typing import Any, Callable, Collection, NamedTuple, Sequence

import numpy as np

from . import causes, values
from .job import Verdict
from .outcome import Outcome

WORDS = ["a", "b", "Two words", "größe"]
NUMPY_TYPES = {
    *("float16", "float32", "float64", "complex64", "complex128", "bool"),
    *("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"),
}
#: Where ONNX has another name for a type.
NUMPY_NAMES = {"float": "float32", "double": "float64"}
_MAX_VALUES = 2**28


class Unfit(Exception):
    """A value is not of the kind that the graph declares, or none can be made."""


class Sizes(NamedTuple):
    """What a dynamic size becomes."""

    #: The first dimension of a tensor that has several.
    batch: int
    other: int


class Spread(NamedTuple):
    """Where the values lie."""

    #: The ends of a range. Without them, floats are normal.
    floats: tuple[float, float] | None = None
    #: 0 and 1 are valid as indices, masks and token ids alike.
    largest_integer: int = 1
    seed: int = 0


#: Generated inputs have each of these sizes that the graph takes. Kernels differ with size.
_USUAL_SIZES = (Sizes(2, 2), Sizes(2, 16))
#: If it takes neither, they have the first of these that it does.
_OTHER_SIZES = (Sizes(1, 1), Sizes(1, 32), Sizes(1, 64), Sizes(1, 224), Sizes(1, 256))
#: For outputs that the usual values leave constant: pixels, shares, and the small and the large.
_OTHER_SPREADS = (
    *(Spread((0, 255)), Spread((0, 1)), Spread((-0.01, 0.01)), Spread((-1e4, 1e4))),
    *(Spread(largest_integer=9), Spread(largest_integer=255)),
)


class Generator:
    """Makes the tensors of one set of inputs."""

    def __init__(self, sizes: Sizes, spread: Spread | None = None) -> None:
        self._sizes, self._spread = sizes, spread or Spread()
        #: Whether other sizes would have given other inputs.
        self.is_dynamic = False
        # Its stream is the same in every release of numpy.
        self._random = np.random.RandomState(self._spread.seed)
        self._named: dict[str, int] = {}

    def tensor(self, name: str, dtype: str, dimensions: Sequence[int | str | None] | None) -> Any:
        """A dynamic dimension is its name, or None. So are all of them where the rank is open."""
        shape = self._shape(dimensions)
        if np.prod(shape, dtype=float) > _MAX_VALUES:
            raise Unfit(f"{name!r} has more than the limit of {_MAX_VALUES:,} values")
        if dtype == "string":
            return self._random.choice(WORDS, shape)
        if dtype == "bfloat16":
            return self._floats(shape)
        if dtype not in NUMPY_TYPES:
            raise beyond_numpy(name, dtype)
        if np.dtype(dtype).kind in "fc":
            return self._floats(shape).astype(dtype)
        largest = 1 if dtype == "bool" else self._spread.largest_integer
        return self._random.randint(0, largest + 1, shape).astype(dtype)

    def _floats(self, shape: list[int]) -> Any:
        if self._spread.floats:
            return self._random.uniform(*self._spread.floats, shape)
        return self._random.standard_normal(shape)

    def _shape(self, dimensions: Sequence[int | str | None] | None) -> list[int]:
        if dimensions is None:
            dimensions = [None, None]
        shape: list[int] = []
        for dimension in dimensions:
            if isinstance(dimension, int):
                shape.append(dimension)
                continue
            self.is_dynamic = True
            is_batch = not shape and len(dimensions) > 1
            size = self._sizes.batch if is_batch else self._sizes.other
            shape.append(self._named.setdefault(dimension, size) if dimension else size)
        return shape


def beyond_numpy(name: str, dtype: str) -> Verdict:
    cause = f"{name!r} is {dtype}, which numpy lacks; add a Cast at the graph's edge"
    return Verdict(Outcome.UNSUPPORTED, cause)


Feed = Any
#: Runs the model on one set of inputs, and gives its outputs by name.
Run = Callable[[Feed], Any]


class Generated(NamedTuple):
    feeds: list[Feed]
    #: The outputs that no input moved, and which prove nothing for that.
    constant: Sequence[str] = ()


def generate(make: Callable[[Generator], Feed], run: Run, watched: Collection[str]) -> Generated:
    """`watched` names the outputs that depend on the inputs' values.

    Where the model runs on nothing, the step itself meets the error and reports it.
    """
    generator = Generator(_USUAL_SIZES[0])
    smallest = make(generator)
    feeds: list[Feed] = []
    last = None
    for sizes in (*_USUAL_SIZES, *_OTHER_SIZES) if generator.is_dynamic else _USUAL_SIZES[:1]:
        if feeds and sizes in _OTHER_SIZES:
            break
        tried = _try(make, run, sizes, Spread())
        if tried:
            feeds.append(tried[0])
            last = sizes, tried[1]
    if last is None:
        return Generated([smallest])
    sizes, outputs = last
    constant = [name for name in outputs if name in watched]
    for spread in (Spread(seed=1), *_OTHER_SPREADS):
        # A label may well stay as it is, while the scores beside it move.
        if len(constant) < len(watched):
            constant = [name for name in constant if _has_floats(outputs[name])]
        if not constant:
            break
        tried = _try(make, run, sizes, spread)
        if not tried:
            continue
        moved = [name for name in constant if _has_moved(outputs[name], tried[1][name])]
        # Another draw of the usual values adds nothing, unless the first gave only zeros.
        if any(not spread.seed or _is_blank(outputs[name]) for name in moved):
            feeds.append(tried[0])
        constant = [name for name in constant if name not in moved]
    if len(constant) < len(watched):
        constant = [name for name in constant if _has_floats(outputs[name])]
    return Generated(feeds, constant)


def _try(
    make: Callable[[Generator], Feed], run: Run, sizes: Sizes, spread: Spread
) -> tuple[Feed, dict[str, values.Value]] | None:
    try:
        feed = make(Generator(sizes, spread))
        return feed, {name: values.freeze(output) for name, output in run(feed).items()}
    except Exception as error:
        print(f"generated inputs with {sizes} and {spread} do not run: {causes.describe(error)}")
        return None


def _has_floats(output: values.Value) -> bool:
    return any(leaf.array.dtype.kind in "fc" for leaf in output.leaves)


def _is_blank(output: values.Value) -> bool:
    """Whether it is nothing but zeros and values that are not finite."""
    for leaf in output.leaves:
        if leaf.array.dtype.kind in "US" or (np.isfinite(leaf.array) & (leaf.array != 0)).any():
            return False
    return True


def _has_moved(before: values.Value, after: values.Value) -> bool:
    if _is_blank(before) and _is_blank(after):
        return False
    return values.digest([before]) != values.digest([after])


def proves_nothing(constant: Sequence[str]) -> str:
    names = ", ".join(constant[:4])
    return f"output {names} stays constant, which proves nothing"
