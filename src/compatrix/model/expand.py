"""From a matrix to its cells, and to those of them that are selected or sampled."""

import heapq
import itertools
import math
from collections.abc import Callable, Sequence

from compatrix.errors import InputError, suggest
from compatrix.model.axes import VARIANT, Range
from compatrix.model.cell import Cell, axis_names
from compatrix.model.matrix import Matrix
from compatrix.model.selection import Selection
from compatrix.model.selector import Selector

MAX_CELLS = 200_000

#: Gives the exact versions in a range, for a source and a package.
RangeVersions = Callable[[str, str, Range], Sequence[str]]


def expand(matrix: Matrix, versions: RangeVersions) -> list[Cell]:
    groups = _groups(matrix)
    names = list(itertools.chain.from_iterable(groups))
    # A range holds other releases on each source, so each source has its own product.
    products = {}
    for source in map(str, matrix.axes["source"].values):
        products[source] = [_choices(matrix, group, source, versions) for group in groups]
    count = sum(math.prod(map(len, choices)) for choices in products.values())
    if count > MAX_CELLS:
        raise InputError(
            f"{matrix.file or '--axis'}: axes: {count:,} cells is more than the limit of "
            f"{MAX_CELLS:,}; zip some axes or list fewer values"
        )
    variants = []
    for name in names:
        if name.startswith(VARIANT):
            variants.append(name)
    cells = []
    for source, choices in products.items():
        for combination in itertools.product(*choices):
            values = dict(zip(names, itertools.chain.from_iterable(combination), strict=True))
            if source == "pypi":
                for name in variants:
                    del values[name]
            if not any(selector.matches(values) for selector in matrix.exclude):
                cells.append(Cell.of(values))
    cells += map(Cell.of, matrix.include)
    if not cells:
        raise InputError(f"{matrix.file}: exclude: no cell is left")
    return list(dict.fromkeys(cells))


def _groups(matrix: Matrix) -> list[tuple[str, ...]]:
    """The axes that advance together, in the file's order. Most groups have just one."""
    zipped = set(itertools.chain.from_iterable(matrix.zip))
    by_first_axis = {group[0]: group for group in matrix.zip}
    groups = []
    for name in matrix.axes:
        if name in by_first_axis:
            groups.append(by_first_axis[name])
        elif name not in zipped:
            groups.append((name,))
    return groups


def expand_makers(matrix: Matrix, versions: RangeVersions) -> list[Cell]:
    """Every combination under `made-with`."""
    return expand(Matrix(matrix.root, matrix.made_with, matrix.file), versions)


def _choices(
    matrix: Matrix, group: tuple[str, ...], source: str, versions: RangeVersions
) -> list[tuple[str, ...]]:
    """The values that a group of axes can take together, on one source."""
    columns = []
    for name in group:
        column: list[str] = []
        for item in matrix.axes[name].values:
            if isinstance(item, Range):
                column += versions(source, name, item)
            else:
                column.append(item)
        columns.append(column)
    choices = list(dict.fromkeys(zip(*columns, strict=True)))
    if "source" in group:
        return [choice for choice in choices if choice[group.index("source")] == source]
    return choices


def select(cells: Sequence[Cell], selection: Selection) -> list[Cell]:
    """The cells that `--only` and `--cell` leave; none is an error."""
    known = [cell.id for cell in cells]
    for name in selection.cells:
        if name not in known:
            raise InputError(f"no cell is named {name!r}; {suggest(name, known[:2000])}")
    chosen = []
    for cell in cells:
        if selection.has_cell(cell):
            chosen.append(cell)
    if chosen:
        return chosen
    for axis, wanted in selection.only.wanted.items():
        values = list(dict.fromkeys(cell.axes[axis] for cell in cells if axis in cell.axes))
        if not values:
            names = axis_names(cells)
            raise InputError(f"--only: {axis!r} is not an axis; {suggest(axis, names)}")
        if not any(Selector({axis: wanted}).matches({axis: value}) for value in values):
            raise InputError(
                f"--only {axis}={','.join(wanted)} matches no cell; it has {', '.join(values)}"
            )
    raise InputError("--only: no cell has all of these values together")


def pairwise(cells: Sequence[Cell]) -> list[Cell]:
    """Covers every pair of values that some cell holds. Greedy, and the same on every machine."""
    axes = axis_names(cells)
    varying = []
    for axis in axes:
        if len({cell.axes.get(axis) for cell in cells}) > 1:
            varying.append(axis)
    if len(varying) < 3:
        return list(cells)

    def pairs(cell: Cell) -> set[tuple[object, ...]]:
        return set(itertools.combinations([(axis, cell.axes.get(axis)) for axis in varying], 2))

    covered: set[tuple[object, ...]] = set()
    chosen = set()
    # A cell's gain only ever falls, so a stale entry is recounted just when it reaches the top.
    heap = [(-(len(varying) ** 2), position) for position in range(len(cells))]
    while heap:
        _, position = heapq.heappop(heap)
        new = pairs(cells[position]) - covered
        if new and heap and -len(new) > heap[0][0]:
            heapq.heappush(heap, (-len(new), position))
        elif new:
            covered |= new
            chosen.add(position)
    return [cell for position, cell in enumerate(cells) if position in chosen]
