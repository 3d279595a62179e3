"""Holds the numbers that a script prints on one side to those that it prints on the other."""

from __future__ import annotations

import math
from collections import Counter
from typing import Callable, Mapping, NamedTuple, Sequence

from .printed import Number, Series

# Text does not say what type a float had, so these are float32's.
_RTOL = 1e-4
_ATOL = 1e-6
#: From this many decimals on, a number is taken to have been rounded for printing.
_ROUNDED_DECIMALS = 3
#: If more of a series' numbers vary than this, it is taken for a random one.
_FEW = 2


class Tolerance(NamedTuple):
    rtol: float | None = None
    atol: float | None = None

    def allows(self, old: str, new: str) -> bool:
        if _is_integer(old) and _is_integer(new):
            return old.lstrip("+") == new.lstrip("+")
        x, y = float(old), float(new)
        if not math.isfinite(x) or not math.isfinite(y):
            return str(x) == str(y)
        rtol = _RTOL if self.rtol is None else self.rtol
        atol = self.atol
        if atol is None:
            atol = max(_ATOL, _rounding(old, new))
        return abs(x - y) <= rtol * abs(x) + atol


class Side(NamedTuple):
    """The runs of a script in one environment."""

    runs: Sequence[Series]
    #: The version of each package, and of Python.
    versions: Mapping[str, str]


class Pair(NamedTuple):
    """None where only the other side prints it."""

    old: Number | None
    new: Number | None
    agrees: bool


def pairs(old: Side, new: Side, tolerance: Tolerance) -> list[Pair]:
    """Each number that is the same in every run on its side, beside the other side's."""
    versions = _version_changes(old.versions, new.versions)

    def agree(before: Number, after: Number) -> bool:
        return (before.text, after.text) in versions or tolerance.allows(before.text, after.text)

    found: list[Pair] = []
    lost: list[Number] = []
    for key in old.runs[0]:
        befores = _steady([run.get(key, []) for run in old.runs], tolerance)
        afters = _steady([run.get(key, []) for run in new.runs], tolerance)
        if befores is None or afters is None:
            continue
        if not afters:
            lost += filter(None, befores)
            continue
        for before, after in zip(befores, afters):
            if before and after:
                found.append(Pair(before, after, agree(before, after)))
        for before in filter(None, befores[len(afters) :]):
            found.append(Pair(before, None, False))
        for after in filter(None, afters[len(befores) :]):
            found.append(Pair(None, after, False))
    lost.sort(key=lambda number: number.line)
    return found + _reworded(lost, _only_in(new.runs[0], old.runs[0]), agree)


def _reworded(
    lost: list[Number], unclaimed: list[Number], agree: Callable[[Number, Number], bool]
) -> list[Pair]:
    """Where the words have changed, the numbers have to turn up under new ones, in their order."""
    if len(lost) == len(unclaimed):
        return [Pair(old, new, agree(old, new)) for old, new in zip(lost, unclaimed)]
    found = []
    remaining = iter(unclaimed)
    for old in lost:
        for new in remaining:
            if agree(old, new):
                found.append(Pair(old, new, True))
                break
        else:
            return [*found, Pair(old, None, False)]
    return found


def _steady(runs: Sequence[list[Number]], tolerance: Tolerance) -> list[Number | None] | None:
    """One series, with None for each number that varies. None if its length does."""
    if any(len(run) != len(runs[0]) for run in runs):
        return None
    numbers: list[Number | None] = []
    for first, *others in zip(*runs):
        is_steady = all(tolerance.allows(first.text, other.text) for other in others)
        numbers.append(first if is_steady else None)
    if numbers.count(None) > _FEW:
        # Among random labels, a value that is common stays in some places by chance.
        counts = Counter(number.text for run in runs for number in run)
        for place, number in enumerate(numbers):
            if number and counts[number.text] > len(runs):
                numbers[place] = None
    return numbers


def _only_in(series: Series, other: Series) -> list[Number]:
    numbers = []
    for key in series:
        if key not in other:
            numbers += series[key]
    return sorted(numbers, key=lambda number: number.line)


def _version_changes(old: Mapping[str, str], new: Mapping[str, str]) -> set[tuple[str, str]]:
    """A version of two parts looks like any other number, unless it moves with its package."""
    changes = set()
    for name in old.keys() & new.keys():
        before, after = old[name].split("."), new[name].split(".")
        changes.add((".".join(before[:2]), ".".join(after[:2])))
    return changes


def _is_integer(text: str) -> bool:
    return text.lstrip("+-").isdigit()


def _rounding(old: str, new: str) -> float:
    """The least change can turn the last digit that is printed, but by no more than one."""
    units = []
    for text in (old, new):
        digits, _, exponent = text.lower().partition("e")
        decimals = len(digits.partition(".")[2])
        if decimals >= _ROUNDED_DECIMALS:
            units.append(float(f"0.{'0' * (decimals - 1)}1e{exponent or 0}"))
    return 1.5 * min(units, default=0.0)
