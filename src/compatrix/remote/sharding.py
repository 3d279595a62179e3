"""Splitting cells between machines."""

import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence

from compatrix.model.axes import FIXED
from compatrix.model.cell import Cell
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row


class Costs:
    """What earlier rows say of each cell: how long it took, and which torch it locked."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self.seconds: dict[str, float] = defaultdict(float)
        self._torches: dict[str, str] = {}
        # In one order whatever the input's, so that every shard adds up the same floats.
        for row in sorted(rows, key=lambda row: (row.time, row.key)):
            if row.outcome != Outcome.NOT_RUN:
                self.seconds[row.cell] += 0.0 if row.reused_from else row.seconds
            if "torch" in row.packages:
                self._torches[row.cell] = f"{row.packages['torch']} {row.builds.get('torch', '')}"

    def torch_of(self, cell: Cell) -> tuple[str | None, ...] | None:
        """Cells for which this is equal download the same torch. None if it has none."""
        torch = self._torches.get(cell.id) or cell.axes.get("torch")
        if torch is None:
            return None
        return (*map(cell.axes.get, FIXED), torch)


def shards(cells: Sequence[Cell], count: int, measured: Iterable[Row] = ()) -> list[list[Cell]]:
    """Disjoint lists that cover the cells. The same cells and rows always give the same lists.

    A torch is split between shards only where there are fewer torches than shards, and no shard
    gets a second torch while another has none.
    """
    costs = Costs(measured)
    usual = statistics.median(costs.seconds.values()) if costs.seconds else 0.0

    def cost(group: Sequence[Cell]) -> float:
        # Even a cell with nothing to run has to be solved.
        return sum(1.0 + costs.seconds.get(cell.id, usual) for cell in group)

    by_torch: dict[object, list[Cell]] = defaultdict(list)
    for cell in sorted(cells, key=lambda cell: cell.id):
        by_torch[costs.torch_of(cell) or cell.id].append(cell)
    groups = list(by_torch.values())
    while len(groups) < count:
        divisible = [group for group in groups if len(group) > 1]
        if not divisible:
            break
        heaviest = max(divisible, key=cost)
        groups.remove(heaviest)
        middle = len(heaviest) // 2
        groups += [heaviest[:middle], heaviest[middle:]]

    # Torches are dealt out first, so each of the first goes to a shard that is still empty.
    groups.sort(key=lambda group: (costs.torch_of(group[0]) is None, -cost(group)))
    loads = [0.0] * count
    owner: dict[Cell, int] = {}
    for group in groups:
        lightest = loads.index(min(loads))
        loads[lightest] += cost(group)
        owner |= dict.fromkeys(group, lightest)
    lists: list[list[Cell]] = [[] for _ in range(count)]
    for cell in cells:
        lists[owner[cell]].append(cell)
    return lists
