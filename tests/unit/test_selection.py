"""The runner and the commands that read rows select the same checks."""

import random
from pathlib import Path

import pytest

from compatrix.config.checks import checks_of
from compatrix.config.load import load
from compatrix.config.overrides import Overrides
from compatrix.model.row import Row
from compatrix.model.selection import Selection
from compatrix.results import jsonl

ITEMS = ("test_a[1]", "test_b", "other")
CASE = """\
# /// script
# tool.compatrix.options = {size = ["1,2", "3"]}
# ///
def items(size): return {}
def check(item, size): pass
"""


@pytest.fixture(autouse=True)
def folder(project, monkeypatch):
    monkeypatch.chdir(project.path)


def row(case, outcome="pass", route="command", **more):
    return Row(cell="c", axes={}, case=case, route=route, outcome=outcome, **more)


def write(name, *rows):
    Path(name).write_text("".join(jsonl.lines(rows)))
    return name


def rows_of(checks):
    rows = []
    for check in checks:
        for item in filter(check.wants_item, ITEMS):
            name = f"{check.case.name}::{item}"
            rows.append(row(name, route=check.route.name, options=check.options, time=""))
    return rows


def test_the_rows_that_a_selection_runs_are_those_that_it_shows():
    for name in ("conv1", "conv2", "mlp"):
        Path(f"{name}.py").write_text(CASE)
    matrix = load(None, given=Overrides(cases=["."]))
    every, chance = rows_of(checks_of(matrix)), random.Random(0)
    names = ["mlp", "conv*", "*", "conv1::test_*", "*::test_a[1]", "mlp::other", "c*2::*b"]
    for _ in range(100):
        selection = Selection(
            cases=tuple(chance.sample(names, chance.randint(0, 3))),
            options=chance.choice([{}, {"size": ("1", "2")}, {"size": ("3", "4")}]),
        )
        assert list(selection.rows(every)) == rows_of(checks_of(matrix, selection)) != []


@pytest.mark.parametrize(
    ("after", "status"),
    [
        ([row("unit::f.py::test_a", "fail")], 1),
        ([row("unit", "crash")], 1),
        ([row("unit::f.py", "fail")], 1),
        ([row(None, "fail", "env"), row("unit", "blocked", blocked_by="env")], 1),
        ([row("unit::f.py::test_a"), row("unit::other", "fail")], 0),
    ],
)
def test_diff_of_some_tests_sees_whatever_broke_them(project, after, status):
    before = write("a", row(None, route="env"), row("unit::f.py::test_a"), row("unit::other"))
    project.cli("diff", before, write("b", *after), "--case", "unit::*::test_*", status=status)


@pytest.mark.parametrize("command", [["diff", "a", "a"], ["results", "a"], ["merge", "a"]])
def test_a_selection_that_matches_nothing_is_an_error(project, command):
    write("a", row("unit::test_a"))
    done = project.cli(*command, "--case", "unit::nothing*", status=2)
    assert "the selection matches no" in done.stderr


def test_a_script_has_no_item_to_select_and_a_flag_is_named_as_tables_show_it():
    assert not Selection(cases=("*::conv",)).has_row(row("other", "fail", "script"))
    assert Selection(cases=("*::conv",)).has_row(row("ops", "fail", "call"))
    assert Selection(options={"flag": ("True",)}).has_row(row("ops", options={"flag": True}))
