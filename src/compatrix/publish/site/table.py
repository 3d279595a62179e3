"""Rows arranged by cell and check, and summed over pairs of axes."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from compatrix.model.axes import FIXED, is_package
from compatrix.model.outcome import FAILURES
from compatrix.model.row import Row
from compatrix.results.merge import uneven
from compatrix.results.summary import QUESTIONS, tally, version_order, worst

#: The pairs that people ask about, as (down, across).
_ASKED = (
    *(("torch", name) for name in ("onnxruntime", "numpy", "sympy", "onnx")),
    ("onnxruntime", "onnx"),
    ("torch", "platform"),
)
MAX_PAIRS = 6

Counts = Counter[str]


@dataclass(frozen=True)
class Stack:
    """A cell with its rows, among them a `not-run` one for each check that it lacks."""

    id: str
    #: Its axes, with the version that was solved in place of `2.10`, `latest` or `auto`.
    values: Mapping[str, str]
    rows: Sequence[Row]
    outcomes: Counts
    answers: Mapping[str, Counts]


@dataclass(frozen=True)
class Grid:
    down: str
    across: str
    rows: list[str]
    columns: list[str]
    squares: Mapping[tuple[str, str], Sequence[Stack]]


def stacks_of(rows: Sequence[Row]) -> list[Stack]:
    cells: dict[str, list[Row]] = defaultdict(list)
    for row in itertools.chain(rows, uneven(rows)):
        cells[row.cell].append(row)
    solved = {cell: _solved(own) for cell, own in cells.items()}
    meanings: dict[tuple[str, str], set[str]] = defaultdict(set)
    for cell, versions in solved.items():
        for axis, version in versions.items():
            meanings[axis, cells[cell][0].axes[axis]].add(version)
    stacks = []
    for cell, own in cells.items():
        values = dict(own[0].axes)
        for axis, value in values.items():
            # A cell that did not solve stands beside those that did, if its value has one meaning.
            if value != "auto" and len(meanings[axis, value]) == 1:
                (values[axis],) = meanings[axis, value]
        outcomes: Counts = Counter(row.outcome for row in own)
        stacks.append(Stack(cell, values | solved[cell], own, outcomes, tally(own)))
    return stacks


def _solved(rows: Sequence[Row]) -> dict[str, str]:
    """The version of each package axis, where all the cell's rows had the same."""
    locks = {id(row.packages): row.packages for row in rows}.values()
    versions = {}
    for axis, value in rows[0].axes.items():
        found = {lock[axis] for lock in locks if axis in lock}
        if is_package(axis) and len(found) == 1 and "+" not in value:
            # The label in 2.7.1+cu126 is the business of the cuda axis.
            versions[axis] = found.pop().partition("+")[0]
    return versions


def axes_of(stacks: Iterable[Stack]) -> dict[str, list[str]]:
    """Each axis with its values in order; packages first."""
    values: dict[str, set[str]] = defaultdict(set)
    for stack in stacks:
        for axis, value in stack.values.items():
            values[axis].add(value)
    names = sorted(values, key=lambda axis: (axis in FIXED, axis != "torch", axis))
    return {axis: sorted(values[axis], key=version_order) for axis in names}


def grid_of(stacks: Iterable[Stack], down: str, across: str) -> Grid:
    squares: dict[tuple[str, str], list[Stack]] = defaultdict(list)
    for stack in stacks:
        if down in stack.values and across in stack.values:
            squares[stack.values[down], stack.values[across]].append(stack)
    rows, columns = (sorted({key[n] for key in squares}, key=version_order) for n in (0, 1))
    return Grid(down, across, rows, columns, dict(squares))


def main_grids(stacks: Sequence[Stack]) -> list[Grid]:
    """The grids to show unasked. Every cell is in one of them, if it has two axes at all."""
    axes = axes_of(stacks)
    varying = [axis for axis, values in axes.items() if len(values) > 1]
    pairs = dict.fromkeys(pair for pair in _ASKED if set(pair) <= set(varying))
    pairs |= dict.fromkeys(p for p in itertools.combinations(varying, 2) if p[::-1] not in pairs)
    every = (grid_of(stacks, *pair) for pair in pairs)
    # Zipped axes would give only a diagonal.
    full = (grid for grid in every if len(grid.squares) > max(len(grid.rows), len(grid.columns)))
    grids = list(itertools.islice(full, MAX_PAIRS))
    for stack in stacks:
        if not any({grid.down, grid.across} <= stack.values.keys() for grid in grids):
            own = [axis for axis in dict.fromkeys([*varying, *axes]) if axis in stack.values]
            # Of the axes that every cell has and none varies, python says most.
            own.sort(key=lambda axis: axis in FIXED and axis not in (*varying, "python"))
            if len(own) > 1:
                grids.append(grid_of(stacks, own[0], own[1]))
    return grids


def summed(stacks: Iterable[Stack], question: str | None = None) -> Counts:
    counts: Counts = Counter()
    for stack in stacks:
        counts.update(stack.answers[question] if question else stack.outcomes)
    return counts


def questions_of(stacks: Sequence[Stack]) -> list[str]:
    return [question for question in QUESTIONS if any(s.answers[question] for s in stacks)]


def failures(counts: Counts) -> int:
    return sum(counts[outcome] for outcome in FAILURES)


def state(counts: Counts) -> str:
    """`fail`, `pass`, `partial` (passes and gaps), or else the reason why nothing ran."""
    if failures(counts):
        return "fail"
    if counts["pass"]:
        return "pass" if counts["pass"] == counts.total() else "partial"
    # What is blocked only follows from another row, which has the reason.
    reasons = [outcome for outcome in +counts if outcome != "blocked"]
    return worst(reasons or +counts)


def caption(counts: Counts) -> str:
    """A state in words that need no colour and no legend."""
    found, total = state(counts), counts.total()
    if found == "fail":
        return f"✕ {failures(counts):,} of {total:,} fail"
    if found == "partial":
        return f"◐ {counts['pass']:,} of {total:,} ran"
    return f"✓ {total:,} pass" if found == "pass" else f"– {found}"


def marks(stacks: Iterable[Stack]) -> str:
    rows = [row for stack in stacks for row in stack.rows]
    return "*" * any(row.lifted for row in rows) + "†" * any(
        r.execution == "emulated" for r in rows
    )
