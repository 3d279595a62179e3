"""Splitting cells between machines."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence

from compatrix.model.cell import Cell, by_torch
from compatrix.model.row import Row


def shards(cells: Sequence[Cell], count: int, measured: Iterable[Row] = ()) -> list[list[Cell]]:
    """Disjoint lists that cover the cells. The same cells and rows always give the same lists.

    A torch is split between shards only where there are fewer torches than shards.
    """
    seconds: dict[str, float] = defaultdict(float)
    for row in sorted(measured, key=lambda row: row.key):
        seconds[row.cell] += 0.0 if row.reused_from else row.seconds
    usual = statistics.median(seconds.values()) if seconds else 0.0

    def cost(group: Sequence[Cell]) -> float:
        # Even a cell with nothing to run has to be solved.
        return sum(1.0 + seconds.get(cell.id, usual) for cell in group)

    groups: list[list[Cell]] = []
    for group in by_torch(sorted(cells, key=lambda cell: cell.id)):
        groups += [group] if "torch" in group[0].axes else [[cell] for cell in group]
    while len(groups) < count and any(len(group) > 1 for group in groups):
        heaviest = max((group for group in groups if len(group) > 1), key=cost)
        groups.remove(heaviest)
        groups += [heaviest[: len(heaviest) // 2], heaviest[len(heaviest) // 2 :]]
    loads = [0.0] * count
    owner: dict[Cell, int] = {}
    for group in sorted(groups, key=cost, reverse=True):
        lightest = loads.index(min(loads))
        loads[lightest] += cost(group)
        owner |= dict.fromkeys(group, lightest)
    return [[cell for cell in cells if owner[cell] == number] for number in range(count)]
