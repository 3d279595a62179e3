import json

from compatrix.model.cell import Cell
from compatrix.model.origin import Origin
from compatrix.model.row import Row
from compatrix.results import jsonl

FIXED = {"source": "pypi", "platform": "linux-64", "python": "3.11", "cuda": "default"}


def row(outcome="pass", day=1, lib="1", case="mlp", route="eager", **more):
    cell = Cell.of({**FIXED, "lib": lib})
    values = {"time": f"2025-06-{day:02}T00:00:00Z", "cell": cell.id, "axes": cell.axes} | more
    return Row(case=case, route=route, outcome=outcome, **values)


def write(project, name, rows):
    return project.write(name, "".join(jsonl.lines(rows)))


def test_the_command_stores_the_table_and_reports_what_a_matrix_lacks(project):
    project.write("one.py", "print()")
    axes = {**FIXED, "lib": ["1", "2"]}
    project.write("matrix.yaml", json.dumps({"axes": axes, "cases": ["one.py"]}))
    for lib in "12":
        rows = [row(lib=lib, case=None, route="env"), row(lib=lib, case="one", route="script")]
        write(project, f"{lib}.jsonl", rows)
    part = project.cli("merge", "1.jsonl", "1.jsonl", "--strict", status=1)
    assert f"missing: 2 of the checks of {row(lib='2').cell}" in part.stderr
    assert "missing" not in project.cli("merge", "2.jsonl", "--strict").stderr
    assert [one["outcome"] for one in project.stored("--history")] == ["pass"] * 4


def test_a_damaged_file_is_named_and_nothing_is_stored(project):
    project.write("cut.jsonl", write(project, "whole.jsonl", [row()]).read_text()[:-20])
    assert "cut.jsonl:1" in project.cli("merge", "whole.jsonl", "cut.jsonl", status=2).stderr
    assert not (project.path / ".compatrix").exists()


def test_a_pass_of_an_edited_case_fails_a_strict_merge(project):
    project.write("one.py", "print()")
    project.write("matrix.yaml", json.dumps({"axes": {**FIXED, "lib": "1"}, "cases": ["one.py"]}))
    passed = row(case="one", route="script", case_hash="old", origin=Origin())
    write(project, "rows.jsonl", [row(case=None, route="env"), passed])
    done = project.cli("merge", "rows.jsonl", "--strict", "--json", status=1)
    assert [one["out_of_date"] for one in json.loads(done.stdout)] == [None, "case-edited"]
    assert "outcome   out of date: the case was edited" in project.cli("show", "one").stdout


def test_a_wrong_type_late_in_a_file_stores_nothing(project):
    write(project, "first.jsonl", [row(lib="0")])
    write(project, "rows.jsonl", [row(), row(lib="2", seconds="long")])
    project.cli("merge", "first.jsonl")
    assert "rows.jsonl:2: not a row" in project.cli("merge", "rows.jsonl", status=2).stderr
    assert len(project.stored("--history")) == 1
