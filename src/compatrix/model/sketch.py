"""A row's `sketch`: a few numbers for its outputs. `compatrix_sdk.sketching` makes it."""

import math

import msgspec


class View(msgspec.Struct, frozen=True):
    """The logarithms of an output's floats, in which small values count as much as large ones."""

    sums: tuple[float, ...]
    tolerance: float
    excused: float


class Output(msgspec.Struct, frozen=True):
    """One output, over all inputs. Each size is a Euclidean norm."""

    #: A hash of its shapes, its dtypes and its text.
    form: str
    #: On the last input.
    shape: tuple[int, ...]
    sums: tuple[float, ...]
    norm: float
    #: The distance that the usual tolerance, or the case's own, allows.
    tolerance: float
    #: How far rounding alone moves it, and the distance that this excuses. 0 if not measured.
    rounding: float
    excused: float
    #: A hash of the integers among its values.
    integers: str = ""
    logarithms: tuple[View, ...] = ()

    def distance(self, other: "Output") -> float:
        if self.form != other.form or len(self.sums) != len(other.sums):
            return math.inf
        return math.dist(self.sums, other.sums)


class Sketch(msgspec.Struct, omit_defaults=True):
    #: A hash of what was run, and on which inputs. Only sketches of one subject can be compared.
    subject: str
    outputs: dict[str, Output]
    #: The outputs that differ between runs, and were left out.
    random: tuple[str, ...] = ()
    #: Whether a `known` entry expects this cell to disagree with others.
    known: bool = False


#: What the `cause` of a `known` entry is matched with.
CAUSE = "cells disagree"


def read_sketch(text: str | None) -> Sketch | None:
    """None also for one that this version cannot read."""
    try:
        if text:
            return msgspec.json.decode(text, type=Sketch)
        return None
    except msgspec.DecodeError:
        return None


def marked(text: str | None, *, known: bool) -> str | None:
    sketch = read_sketch(text)
    if sketch is None or sketch.known == known:
        return text
    return msgspec.json.encode(msgspec.structs.replace(sketch, known=known)).decode()
