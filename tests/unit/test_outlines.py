"""A table or a site from a store's outlines is the one from all its rows."""

import itertools
import json
import math
import random
from dataclasses import replace

import pytest
from support import unpacked

from compatrix.model.origin import Origin
from compatrix.model.row import Outdated, Row
from compatrix.model.selection import Selection
from compatrix.model.selector import Selector
from compatrix.publish import markdown, terminal
from compatrix.publish.grid import Grid
from compatrix.publish.site.build import publish
from compatrix.results import rowsets, table
from compatrix.results.database import Database
from compatrix.results.export import Export
from compatrix.results.merge import Gaps, merge
from compatrix.results.rowset import RowList
from compatrix.results.staleness import Staleness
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
        {
            "case": f"my_operators::op{n}/int{8 << n}",
            "route": "ort-optimized",
            "made_with": {"onnx": maker},
        }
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
    {"relaxed": ["p"]},
    {"machine": "\x1b[1mbold", "link": "/Users/ann/issue"},
    {"patches": ["/home/ann/p.yaml"]},
    {"witness": "/root/outputs.npz"},
    {"metrics": {"max_error": math.inf}},
    {"log": "in /home/ann/a.py", "time": "2025-06-02T00:00:00Z"},
    {"log": "x" * 2000, "metrics": {"max_error": 0.5}},
    {"time": "2025-06-03T00:00:00Z", "command": "again"},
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
            values["execution"] = "native"
            if number % 3 == 0 and origin and "made_with" in check:
                values["origin"] = replace(origin, file="served.yaml")
            odd = chance.choice(ODDITIES) if chance.random() < 0.1 else {}
            rows.append(Row(**values | check | odd))
    return merge(rows)


def report(rows, selection):
    grid, gaps, sizes = Grid(), Gaps(), []
    outlines = list(rowsets.outlines(rows, selection, Staleness(rows)))
    for outline in outlines:
        grid.add(*outline)
        gaps.add(*outline)
        sizes.append(outline.size)
    missing = [gap.key for cell in gaps.cell_ids() for gap in gaps.rows_in(cell)]
    said = terminal.render(grid, 200, colour=False), markdown.render(grid), missing, sizes
    return said, sum(len(outline.rows) for outline in outlines)


@pytest.mark.parametrize("seed", range(6))
def test_an_outline_gives_the_same_table_findings_and_gaps(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = some_rows(random.Random(seed), cells=40 if seed % 2 else 15)
    with Store(tmp_path / "out") as store, Database() as db:
        store.add(rows)
        for selection in (Selection(), Selection(only=Selector({"lib": ("0", "1", "2")}))):
            expected, every = report(RowList(rows), selection)
            for grouped in (store, table.Table.of(db, store)):
                said, read = report(grouped, selection)
                assert said == expected
                assert read < every


def loaded(site, name):
    return json.loads(unpacked((site / name).read_bytes()))


def shown(site):
    """Its files, and what its page has of each row, whatever their order and numbers."""
    (index,) = site.glob("data/index-*")
    summary = loaded(site, index)
    table = loaded(site, summary["files"]["table"])
    details = []
    for name in table["details"]:
        (settings, its_setting), its_own = loaded(site, name)
        for setting, own in zip(its_setting, its_own, strict=True):
            details.append([settings[setting], sorted(item for item in own.items() if item[1])])
    rows, checks = [], list(zip(*table["checks"], strict=True))
    packages = loaded(site, summary["files"]["packages"])
    places, steps, endings = table["rows"]
    for place, check, ending in zip(places, itertools.accumulate(steps), endings, strict=True):
        outcome, counts_as, _, *rest = table["endings"][ending]
        row = [summary["places"][place][:5], packages[place], checks[check], outcome, counts_as]
        rows.append(json.dumps([row, rest, details[len(rows)]]))
    files = [site / name for name in ("tables.md", "heatmap.svg", "rows.jsonl", "rows.parquet")]
    texts = [path.read_bytes() for path in (*files, *sorted(site.glob("badges/*")))]
    pages = [loaded(site, summary["files"][name]) for name in ("findings", "operators")]
    return sorted(rows), texts, pages, sorted(summary["pairs"])


@pytest.mark.parametrize("seed", range(2))
def test_an_outline_gives_the_same_site(seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(table, "FEW_ROWS", 0)
    sites = []
    with Store(tmp_path / "out") as store, Database() as db:
        store.add(some_rows(random.Random(seed), cells=45))
        for rows in (store, RowList(store.rows())):
            site, export = tmp_path / type(rows).__name__, Export(db, rows, None, Staleness(rows))
            counts = publish(export, site).publications[0].cases
            sites.append((counts, *shown(site)))
    assert sites[0] == sites[1]
