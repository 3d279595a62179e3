"""A small set of cells in which every pair of values still meets."""

import heapq
import itertools
from collections.abc import Sequence

from compatrix.model.cell import Cell


def pairwise(cells: Sequence[Cell]) -> list[Cell]:
    """Covers every pair of values that some cell holds. Greedy, and the same on every machine."""
    axes = sorted({axis for cell in cells for axis in cell.axes})
    varying = [axis for axis in axes if len({cell.axes.get(axis) for cell in cells}) > 1]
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
