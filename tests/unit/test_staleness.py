"""A row is out of date when its case or its cell has changed, and only then."""

from dataclasses import replace
from pathlib import Path

import pytest

from compatrix.config.load import load
from compatrix.config.overrides import Overrides
from compatrix.model.cell import Cell
from compatrix.model.expand import expand
from compatrix.model.origin import Origin
from compatrix.model.row import Row
from compatrix.results.diff import changes_between
from compatrix.results.merge import merge
from compatrix.results.rowset import RowList
from compatrix.results.staleness import Staleness
from compatrix.results.store import Store

MATRIX = """\
axes: {lib: [1.0.0, 2.0.0]}
cases: [cases]
profiles: {nightly: {axes: {lib: [3.0.0]}}}
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("cases").mkdir()
    for name in "ab":
        Path(f"cases/{name}.py").write_text(f"print({name!r})")
    Path("matrix.yaml").write_text(MATRIX)


def ran(profile=None, **given):
    """A passing row for each case in each cell, as `compatrix run` would store them."""
    matrix = load(Path("matrix.yaml"), profile, Overrides(**given))
    return [
        Row(
            cell=cell.id,
            axes=cell.axes,
            case=case.name,
            case_hash=case.hash,
            route="command" if case.argv else "script",
            outcome="pass",
            origin=matrix.origin,
        )
        for cell in expand(matrix, lambda *_: ["1.0.0", "2.0.0"])
        for case in matrix.cases
    ]


def marked(rows, matrices=True):
    return list(map(Staleness(RowList(rows), matrices=matrices).mark, rows))


def reasons(rows, matrices=True):
    return {
        (row.axes["lib"], row.case): row.out_of_date
        for row in marked(rows, matrices)
        if row.out_of_date
    }


def test_rows_of_profiles_and_of_arguments_are_current_until_their_own_case_changes():
    Path("own.py").write_text("print()")
    rows = [*ran(), *ran("nightly"), *ran(axes={"lib": ["9.0.0"]}, cases=["own.py"])]
    assert reasons(rows) == {}
    Path("own.py").write_text("print(1)")
    assert reasons(rows) == {("9.0.0", "own"): "case-edited"}


def test_an_edit_marks_a_case_and_undoing_it_clears_the_mark():
    rows = ran()
    Path("cases/a.py").write_text("assert False")
    assert reasons(rows) == {("1.0.0", "a"): "case-edited", ("2.0.0", "a"): "case-edited"}
    stale = marked(rows)
    assert len(reasons(stale, matrices=False)) == 2
    Path("cases/a.py").write_text("print('a')")
    assert reasons(stale) == {}


def test_a_removed_case_and_a_dropped_version_are_marked():
    rows = ran()
    Path("cases/b.py").unlink()
    Path("matrix.yaml").write_text(MATRIX.replace("1.0.0, ", ""))
    assert reasons(rows) == {
        ("1.0.0", "a"): "cell-removed",
        ("1.0.0", "b"): "cell-removed",
        ("2.0.0", "b"): "case-removed",
    }


@pytest.mark.parametrize(
    ("axes", "gone"),
    [
        ("{lib: {range: '>=1'}}", set()),
        ("{lib: {range: '>=2'}}", {"1.0.0"}),
        ("{lib: [1.0.0, 2.0.0]}\nexclude: [{lib: 2.0.0}]", {"2.0.0"}),
        ("{lib: [1.0.0]}\ninclude: [{lib: 2.0.0}]", set()),
        ("{lib: [1.0.0, 2.0.0], other: [1.0.0]}", {"1.0.0", "2.0.0"}),
    ],
)
def test_which_cells_a_matrix_still_has(axes, gone):
    rows = ran()
    Path("matrix.yaml").write_text(f"cases: [cases]\naxes: {axes}")
    assert {version for version, _ in reasons(rows)} == gone


def test_a_maker_that_left_is_marked():
    Path("matrix.yaml").write_text(MATRIX + "made-with: {saver: [1.0.0]}")
    (maker,) = load(Path("matrix.yaml")).makers
    rows = [replace(row, made_with=maker.axes) for row in ran()]
    assert reasons(rows) == {}
    Path("matrix.yaml").write_text(MATRIX + "made-with: {saver: [2.0.0]}")
    assert set(reasons(rows).values()) == {"maker-removed"}


def test_a_case_that_was_given_with_its_makers_is_followed():
    Path("own.py").write_text("def save(folder): ...\ndef load(folder): ...")
    rows = ran(cases=["own.py"], made_with={"saver": ["1.0.0"]})
    assert reasons(rows) == {}
    Path("own.py").write_text("def save(folder): 1\ndef load(folder): ...")
    assert set(reasons(rows).values()) == {"case-edited"}


def test_another_machines_default_platform_and_python_are_in_the_matrix():
    rows = ran()
    for row in rows:
        row.axes = {**row.axes, "platform": "osx-64", "python": "3.8"}
        row.cell = Cell.of(row.axes).id
    assert reasons(rows) == {}


def test_a_matrix_that_cannot_be_read_vouches_for_nothing():
    rows = ran()
    Path("matrix.yaml").write_text("axes: [")
    assert set(reasons(rows).values()) == {"unreadable"}


def test_an_unrelated_matrix_judges_nothing():
    rows = ran()
    Path("other.py").write_text("print()")
    Path("matrix.yaml").write_text("axes: {else: [1.0.0]}\ncases: [other.py]")
    assert reasons(rows) == {}


def test_with_no_matrix_the_newest_version_of_a_case_counts():
    old = ran()
    Path("cases/a.py").write_text("assert False")
    new = [row for row in ran() if row.axes["lib"] == "2.0.0"]
    assert reasons(merge([*old, *new]), matrices=False) == {("1.0.0", "a"): "superseded"}


def test_a_report_beside_a_command_is_no_edit_of_it():
    rows = ran(command=["pytest"])
    Path("junit.xml").write_text("<testsuites/>")
    assert reasons(rows) == {}
    Path("cases/a.py").write_text("assert False")
    assert set(reasons(rows).values()) == {"case-edited"}


def of_file(file, digest, day, outcome="pass", python="3.11"):
    fixed = {"source": "pypi", "platform": "linux-64", "python": python, "cuda": "default"}
    cell = Cell.of({**fixed, "env": digest})
    shared = {"cell": cell.id, "axes": cell.axes, "origin": Origin(env=file)}
    shared["time"] = f"2025-06-0{day}T00:00:00Z"
    return [
        Row(route="env", outcome="pass", **shared),
        Row(case="a", route="script", outcome=outcome, **shared),
    ]


def test_an_environment_file_replaces_its_own_earlier_state_and_no_other(tmp_path):
    earlier = of_file("uv.lock", "aaa", 1)
    others = [*of_file("dev.txt", "bbb", 1), *of_file("uv.lock", "ccc", 1, python="3.12")]
    rows = [*earlier, *others, *of_file("./uv.lock", "ddd", 2, "fail")]
    assert [row.out_of_date for row in marked(rows)] == ["cell-removed"] * 2 + [None] * 6

    with Store(tmp_path / "before") as before, Store(tmp_path / "after") as after:
        before.add([*earlier, *others])
        after.add(rows)
        (change,) = changes_between(before, after, lambda: Staleness(after))
    assert (change.kind, change.before.cell) == ("regression", earlier[0].cell)
