"""Every format shows what happened, and users' text stays text."""

import csv
import io
import json
import os
import pty
import shutil
import sqlite3
import subprocess
import sys
import xml.etree.ElementTree as ET
import zipfile

import pytest
from support import ROOT

from compatrix.envs.locks import read_lock_file
from compatrix.model.row import Row
from compatrix.results.store import Store

HOSTILE = '=cmd|"/C calc"!A1 <img src=x> | [a](b) \x1b[2J ]]>'
FORMATS = ROOT / "tests/data/formats"
CONTRACT = (
    "schema time cell axes packages patches case options route stage outcome cause known execution "
    "reused_from lock case_hash machine seconds peak_memory log command"
)


def samples(kind):
    found = sorted(path.name for path in FORMATS.glob(f"{kind}-*"))
    assert found
    return found


def row(version, case, outcome, route="inductor", **more):
    axes = {"source": "pypi", "torch": version}
    cause = None if outcome == "pass" else more.pop("cause", f"why {outcome}")
    return Row(
        cell=f"c{version}", axes=axes, case=case, route=route, outcome=outcome, cause=cause, **more
    )


@pytest.fixture
def stored(project):
    with Store(project.path / ".compatrix") as store:
        store.add(
            [row("2.5.1", "a", "pass"), row("2.11.0", "a", "fail", cause=HOSTILE, log=HOSTILE)]
        )
        store.add([row("2.5.1", "b", "not-run"), row("2.11.0", "b", "mismatch", known=True)])
        store.add([row("2.5.1", "c", "error")])
    return project


def test_jsonl_has_every_field_of_the_contract_and_reads_back(stored):
    text = stored.cli("results", "--format", "jsonl").stdout
    assert set(CONTRACT.split()) <= json.loads(text.splitlines()[0]).keys()
    stored.write("rows.jsonl", text)
    assert (
        stored.stored("rows.jsonl")
        == stored.stored()
        == json.loads(stored.cli("results", "--json").stdout)
    )


def test_parquet_has_the_rows_of_jsonl_and_every_command_reads_it(stored):
    command = [sys.executable, "-m", "compatrix", "results", "--format", "parquet"]
    data = subprocess.check_output(command, cwd=stored.path, env=stored.environment())
    (stored.path / "rows.parquet").write_bytes(data)
    assert stored.stored("rows.parquet") == stored.stored()
    assert stored.cli("diff", "rows.parquet", ".compatrix").stdout == "No verdict changed.\n"
    stored.cli("merge", "rows.parquet", "--out", "merged", status=None)
    assert stored.stored("--out", "merged") == stored.stored()


def test_a_few_rows_need_no_duckdb(stored):
    stored.write("rows.jsonl", stored.cli("results", "--format", "jsonl").stdout)
    done = stored.cli("diff", "rows.jsonl", ".compatrix", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "msgspec" in done.stderr and "duckdb" not in done.stderr


def test_csv_cells_never_become_formulas(stored):
    lines = list(csv.DictReader(io.StringIO(stored.cli("results", "--format", "csv").stdout)))
    assert [line["cause"] for line in lines if line["outcome"] == "fail"] == [
        "'" + HOSTILE.replace("\x1b[2J", "")
    ]


def test_a_locale_that_lacks_a_character_loses_no_table(project):
    with Store(project.path / ".compatrix") as store:
        store.add([row("2.5.1", "a", "fail", cause="1 → 2")])
    assert r"1 \u2192 2" in project.cli("results", env={"PYTHONIOENCODING": "ascii"}).stdout


def test_the_array_that_json_prints_is_told_from_jsonl(stored):
    stored.write("rows.json", stored.cli("results", "--json").stdout)
    assert "rows.json:1: a JSON array" in stored.cli("merge", "rows.json", status=2).stderr


def test_junit_passes_only_what_passed(stored):
    tree = ET.fromstring(stored.cli("results", "--format", "junit").stdout)
    kinds = sorted("".join(child.tag for child in case) for case in tree.iter("testcase"))
    assert kinds == ["", "error", "failure", "skipped", "skipped"]


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_only_on_a_terminal_that_wants_it(stored, no_color, coloured):
    assert "\x1b" not in stored.cli("results").stdout
    ours, theirs = pty.openpty()
    stored.start(
        "results", env={"NO_COLOR": no_color, "TERM": "xterm"}, stdout=theirs
    ).communicate()
    assert (b"\x1b[" in os.read(ours, 65536)) is coloured
    os.close(ours)
    os.close(theirs)


def test_a_closed_pipe_is_not_an_error_message(stored):
    with stored.start("results", "--format", "jsonl") as process:
        process.stdout.close()
        assert process.stderr.read() == ""


@pytest.mark.parametrize("sample", samples("store"))
def test_every_released_format_still_opens(project, sample):
    shutil.copytree(FORMATS / sample, project.path / ".compatrix")
    expected = [
        json.loads(line) for line in (FORMATS / sample / "rows.jsonl").read_text().splitlines()
    ]
    for rows in (project.stored(), project.stored(".compatrix/rows.jsonl")):
        assert [{key: r[key] for key in e} for r, e in zip(rows, expected, strict=True)] == expected
    files = (FORMATS / sample).glob("locks/*.json")
    locks = [read_lock_file(file).base.lock for file in files]
    ids = {lock.id for lock in locks if lock}
    # A maker has a lock, and no row of its own.
    assert ids >= {r["lock"] for r in expected if r["route"] == "env" and r["lock"]} != set()


@pytest.mark.parametrize("sample", samples("bundle"))
def test_the_rows_of_every_released_bundle_still_merge(project, sample):
    done = subprocess.run([sys.executable, FORMATS / sample], capture_output=True, text=True)
    project.write("rows.jsonl", done.stdout)
    project.cli("merge", "rows.jsonl", status=1)
    outcomes = {row["case"]: row["outcome"] for row in project.stored() if row["case"]}
    assert outcomes == {"fine": "pass", "wrong": "fail"}


@pytest.mark.parametrize("sample", samples("site"))
def test_every_released_site_carries_its_history_on(project, sample):
    """The sample is what a site stores, without its pages, and was published from store-1."""
    shutil.copytree(FORMATS / sample, project.path / "site")
    rows = (FORMATS / "store-1/rows.jsonl").read_text()
    project.write("rows.jsonl", rows.replace('"outcome": "fail"', '"outcome": "pass"'))
    said = json.loads(project.cli("publish", "site", "rows.jsonl", "--json").stdout)
    assert said["changes"] == {"fix": rows.count('"outcome": "fail"')}


@pytest.mark.parametrize("form", ["table", "jsonl", "junit"])
def test_a_file_with_no_rows_is_no_success(project, form):
    project.write("empty.jsonl", "\n")
    done = project.cli("results", "empty.jsonl", "--format", form, status=2)
    assert (done.stdout, "the files hold no rows" in done.stderr) == ("", True)


def test_a_newer_bundle_or_site_is_refused_by_name(project):
    project.cli("bundle", project.write("case.py", "pass"), "-o", "old.pyz")
    with (
        zipfile.ZipFile(project.path / "old.pyz") as old,
        zipfile.ZipFile(project.path / "new.pyz", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'"format": 2', b'"format": 99'))
    done = subprocess.run([sys.executable, project.path / "new.pyz"], capture_output=True)
    assert (done.returncode, b"its format is 99" in done.stderr) == (2, True)
    project.write("site/compatrix-site.json", '{"format": 99}')
    said = project.cli("publish", "site", FORMATS / "store-1/rows.jsonl", status=2).stderr
    assert "compatrix-site.json: a newer compatrix wrote this site" in said


def test_a_newer_format_is_refused_by_name(project, index):
    index.add("lib", "1.0.0")
    words = ("run", "--axis", "lib=1.0.0", "--route", "env")
    project.cli(*words)
    project.write("new.jsonl", json.dumps({**project.stored()[0], "schema": 99}))
    assert (
        "new.jsonl:1: row schema 99 is newer"
        in project.cli("results", "new.jsonl", status=2).stderr
    )
    (lock,) = project.path.glob(".compatrix/locks/*.json")
    lock.write_text('{"schema": 99}')
    assert "lock format 99 is newer" in project.cli(*words, status=2).stderr
    sqlite3.connect(project.path / ".compatrix/results.sqlite").execute("PRAGMA user_version = 99")
    assert "store format 99 is newer" in project.cli("results", status=2).stderr
