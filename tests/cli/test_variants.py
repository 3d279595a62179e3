"""A row is replaced only by a newer run of the same check, and no export has a stale pass."""

import csv
import io
import json
import shlex
import xml.etree.ElementTree as ET

import compatrix


def outcomes(rows, field):
    return {tuple(row["origin"][field]): row["outcome"] for row in rows if row["case"]}


def test_an_experiment_stands_beside_the_matrixs_failure(project, index):
    for version in ("1.0.0", "2.0.0"):
        index.add("dep", version)
    project.write("matrix.yaml", "axes: {}\npackages: [dep]\ncases: [s.py]")
    project.write("s.py", "import dep\nassert dep.VERSION < '2'")
    project.run(status=1)
    tried = project.run("--with", "dep<2").one(case="s")
    assert outcomes(project.stored(), "packages") == {(): "fail", ("dep<2",): "pass"}

    table = project.cli("results").stdout
    assert "--with 'dep<2'" in table
    assert "3 pass, 1 fail" in table
    suites = ET.fromstring(project.cli("results", "-f", "junit").stdout)
    assert [suite.get("failures") for suite in suites] == ["1", "0"]
    assert "AssertionError" in project.cli("show", "s").stdout
    project.cli("publish", "site")
    assert "fail" in json.loads((project.path / "site/badges/matrix.json").read_text())["message"]
    assert project.cli("diff", "site", ".compatrix").stdout == "No verdict changed.\n"

    project.cli(*shlex.split(tried["command"])[1:])
    assert len(project.stored()) == 4


def test_two_command_lines_are_two_checks_and_diff_still_compares_them(project):
    for out, code in (("a", "1 / 0"), ("b", "pass")):
        project.run("--out", f"../{out}", "--", "python", "-c", code, status=None)
    project.cli("merge", "../a", "../b", "--out", "../both", status=1)
    assert outcomes(project.stored("--out", "../both"), "command") == {
        ("python", "-c", "1 / 0"): "fail",
        ("python", "-c", "pass"): "pass",
    }
    assert (
        "moved: the case, the command line" in project.cli("diff", "../b", "../a", status=1).stdout
    )
    changes = json.loads(project.cli("diff", "../b", "../both", "--json").stdout)
    assert [(change["kind"], change["after"]) for change in changes] == [("new", "fail")]


def test_a_pass_that_is_out_of_date_is_no_pass_in_any_export(project, monkeypatch):
    project.write("s.py", "print()")
    project.run("s.py")
    project.write("s.py", "assert 0")
    project.cli("publish", "../site")
    monkeypatch.chdir(project.path)
    published = (project.path / "../site/rows.jsonl").read_text().splitlines()
    exports = [
        project.stored(),
        project.stored("--history"),
        json.loads(project.cli("results", "--json").stdout),
        [json.loads(project.cli("show", "s", "--json").stdout)],
        csv.DictReader(io.StringIO(project.cli("results", "-f", "csv").stdout)),
        map(json.loads, published),
        [{**row.as_dict(), "outcome": row.outcome} for row in compatrix.read_rows()],
    ]
    for rows in exports:
        (row,) = [row for row in rows if row["case"]]
        assert (row["outcome"], row["outcome_was"]) == ("not-run", "pass")
        assert row["out_of_date"] == "case-edited"

    project.write("s.py", "print()")
    assert project.stored("../site/rows.jsonl").one(case="s")["outcome"] == "pass"


def test_an_environment_files_last_run_counts_even_where_it_went_back(project, index):
    for version in ("1.0.0", "2.0.0"):
        index.add("dep", version)
    project.write("s.py", "import dep\nassert dep.VERSION < '2'")
    project.write("dev.txt", "dep==1.0.0")
    project.run("s.py", "--env", "dev.txt")
    for version, outcome in (("1.0.0", "pass"), ("2.0.0", "fail"), ("1.0.0", "pass")):
        project.write("prod.txt", f"dep=={version}")
        project.run("s.py", "--env", "prod.txt", status=None)
        rows = [row for row in project.stored() if row["case"] and not row["out_of_date"]]
        found = sorted((row["origin"]["env"], row["outcome"]) for row in rows)
        assert found == [("dev.txt", "pass"), ("prod.txt", outcome)]
