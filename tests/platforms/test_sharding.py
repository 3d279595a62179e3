import itertools
import json
import random

import pytest

from compatrix.model.cell import Cell, by_torch
from compatrix.model.row import Row
from compatrix.remote.sharding import shards


def some_matrix(seed):
    """Cells, a number of shards, and rows that give most of the cells a cost."""
    chance = random.Random(seed)
    axes = {
        "source": ["pypi", "conda-forge"],
        "platform": ["linux-64", "osx-arm64"],
        "python": ["3.11"],
        "cuda": ["default", "cpu"],
        **({"torch": ["2.5.1", "2.6.0", "2.11.0"]} if chance.random() < 0.8 else {}),
        "sympy": ["1.13.1", "1.13.3", "1.14.0"],
    }
    chosen = (chance.sample(values, chance.randint(1, len(values))) for values in axes.values())
    cells = [Cell.of(dict(zip(axes, values, strict=True))) for values in itertools.product(*chosen)]
    rows = [
        Row(cell=c.id, axes=c.axes, route="env", outcome="pass", seconds=chance.expovariate(0.01))
        for c in cells
    ]
    return cells, chance.randint(1, 12), rows, chance


@pytest.mark.parametrize("seed", range(0, 300, 100))
def test_shards_are_disjoint_cover_the_matrix_and_ignore_the_order_of_their_input(seed):
    for cells, count, rows, chance in map(some_matrix, range(seed, seed + 100)):
        rows = chance.sample(rows, chance.randint(0, len(rows)))
        split = shards(cells, count, rows)
        assert sorted(c.id for shard in split for c in shard) == sorted(c.id for c in cells)
        assert sum(map(bool, split)) == min(count, len(cells))
        again = shards(chance.sample(cells, len(cells)), count, chance.sample(rows, len(rows)))
        assert list(map(set, again)) == list(map(set, split))


def test_a_torch_stays_in_one_shard_and_no_shard_is_a_whole_torch_heavier_than_another():
    tried = 0
    for cells, count, rows, _ in map(some_matrix, range(300)):
        groups = by_torch(cells)
        if "torch" not in cells[0].axes or len(groups) < count:
            continue
        tried += 1
        split, cost = shards(cells, count, rows), {row.cell: 1 + row.seconds for row in rows}
        assert all(any(set(group) <= set(shard) for shard in split) for group in groups)
        loads = [sum(cost[cell.id] for cell in shard) for shard in split]
        heaviest = max(sum(cost[cell.id] for cell in group) for group in groups)
        assert max(loads) - min(loads) <= heaviest + 1e-6
    assert tried > 50


def test_the_shards_of_a_run_give_its_verdicts_and_a_slow_cell_gets_one_to_itself(project, index):
    for minor in range(4):
        index.add("alpha", f"1.{minor}.0")
    project.write("case.py", "import alpha\nassert alpha.VERSION != '1.2.0'")
    project.write("matrix.yaml", "axes: {alpha: [1.0.0, 1.1.0, 1.2.0, 1.3.0]}\ncases: [case.py]")
    whole = project.run(status=1)
    costs = [{**row, "seconds": 100 if row["axes"]["alpha"] == "1.1.0" else 1} for row in whole]
    project.write("costs.jsonl", "".join(json.dumps(row) + "\n" for row in costs))
    first, second = (
        project.run("--shard", f"{n}/2", "--costs", "costs.jsonl", "--out", f"out{n}", status=n - 1)
        for n in (1, 2)
    )
    assert {row["axes"]["alpha"] for row in first} == {"1.1.0"}
    assert len(first) + len(second) == len(whole)
    assert first.verdicts() | second.verdicts() == whole.verdicts()
    assert project.run("--shard", "5/5") == []


@pytest.mark.parametrize("text", ["0/2", "3/2", "1"])
def test_a_shard_that_cannot_exist_is_bad_input(project, text):
    assert "is not I/N" in project.cli("run", "--shard", text, status=2).stderr
