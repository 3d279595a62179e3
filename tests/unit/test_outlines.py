"""A table from a store's outlines is the table from all its rows."""

import itertools
import random

import pytest

from compatrix.model.origin import Origin
from compatrix.model.row import Outdated, Row
from compatrix.model.selection import Selection
from compatrix.model.selector import Selector
from compatrix.publish import markdown, terminal
from compatrix.publish.grid import Grid
from compatrix.results import rowsets
from compatrix.results.merge import Gaps, merge
from compatrix.results.rowset import Listed
from compatrix.results.store import Store

CHECKS = [
    {"case": None, "route": "env"},
    {"case": "mlp", "route": "eager"},
    {"case": "mlp", "route": "inductor"},
    {"case": "mlp", "route": "eager", "options": {"b": 1, "a": "x"}},
    {"case": "net", "route": "onnx-dynamo", "inputs": "generated"},
    {"case": "old", "route": "eager"},
    *({"case": f"unit::t{n}", "route": "command"} for n in range(3)),
    *(
        {"case": f"ops::{n}", "route": "ort-optimized", "made_with": {"onnx": maker}}
        for n, maker in itertools.product(range(3), ("1", "2"))
    ),
]
#: What sets one row apart from the others of its cell.
ODDITIES = [
    {"outcome": "fail", "cause": "no such op"},
    {"outcome": "fail", "cause": "no such op", "known": True},
    {"outcome": "mismatch", "cause": "differs by 0.5"},
    {"outcome": "not-run"},
    {"known": True},
    {"packages": {"lib": "9", "extra": "1"}},
    {"patches": ["p"]},
    {"gpu": "T4"},
    {"out_of_date": Outdated.CASE_EDITED},
    {"case_hash": "earlier", "time": "2025-01-01T00:00:00Z"},
    {"origin": Origin(packages=("dep<2",))},
    {"origin": Origin(command=("pytest", "b"))},
]


def some_rows(chance, cells):
    rows = []
    for number in range(cells):
        axes = {"lib": str(number % 5), "frame": str(number // 5)}
        origin = chance.choice([None, Origin(), Origin(command=("pytest",))])
        for check in chance.sample(CHECKS, len(CHECKS) - chance.randrange(2)):
            values = {"cell": f"c{number}", "axes": axes, "packages": axes, "origin": origin}
            values |= {"time": "2025-06-01T00:00:00Z", "outcome": "pass", "case_hash": "now"}
            odd = chance.choice(ODDITIES) if chance.random() < 0.1 else {}
            rows.append(Row(**values | check | odd))
    return merge(rows)


def report(rows, selection):
    grid, gaps, sizes = Grid(), Gaps(), []
    outlines = list(rowsets.outlines(rows, selection, rowsets.staleness_of(rows)))
    for outline in outlines:
        grid.add(*outline)
        gaps.add(*outline)
        sizes.append(outline.size)
    missing = [gap.key for cell in gaps.cell_ids() for gap in gaps.rows_in(cell)]
    said = terminal.render(grid, 200, colour=False), markdown.render(grid), missing, sizes
    return said, sum(len(outline.rows) for outline in outlines)


@pytest.mark.parametrize("seed", range(12))
def test_an_outline_gives_the_same_table_findings_and_gaps(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = some_rows(random.Random(seed), cells=40 if seed % 2 else 15)
    with Store(tmp_path / "out") as store:
        store.add(rows)
        for selection in (Selection(), Selection(only=Selector({"lib": ("0", "1", "2")}))):
            expected, every = report(rowsets.Union([Listed(rows)]), selection)
            said, read = report(rowsets.Union([store]), selection)
            assert said == expected
            assert read < every
