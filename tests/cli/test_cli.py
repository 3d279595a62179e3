"""What every command shares: help, --verbose, and streams that nobody reads."""

import os
import shutil
import subprocess
import xml.etree.ElementTree as ET

import pytest
from support import ROOT

from compatrix.cli import catalog
from compatrix.model.row import Row
from compatrix.results.store import Store


def test_help_lists_every_command_under_a_question(project):
    modules = {path.stem for path in (ROOT / "src/compatrix/cli/commands").glob("[a-z]*.py")}
    assert set(catalog.summaries()) == modules
    assert "Why does it fail, and since when?\n  repro " in project.cli("--help").stdout


@pytest.mark.parametrize("words", [["-v", "list"], ["list", "--verbose"]])
def test_verbose_stands_before_or_after_the_command(project, words):
    assert "lib" in project.cli(*words, "--axis", "lib=1.0.0").stdout


@pytest.mark.parametrize("how", ["pipe", "descriptor"])
def test_closed_streams_change_neither_the_row_nor_the_status(project, index, how):
    index.add("lib", "1.0.0")
    words = ("run", project.write("case.py", "assert 0"), "--axis", "lib=1.0.0")
    if how == "pipe":
        process = project.start(*words, stderr=subprocess.STDOUT)
        process.stdout.close()
    else:
        process = project.start(*words, preexec_fn=lambda: os.closerange(0, 3))
    with process:
        assert process.wait() == 1
    assert project.stored().one(case="case")["outcome"] == "fail"


def test_clean_removes_results_and_leaves_every_copy(project):
    out = shutil.copytree(ROOT / "tests/data/formats/store-1", project.path / ".compatrix")
    lock = next(out.glob("locks/*.json"))
    copies = {
        shutil.copy(lock, lock.with_suffix(".old.json")),
        shutil.copy(out / "results.sqlite", out / "results.sqlite.bak"),
    }
    project.cli("clean", "--results")
    assert {file for file in out.rglob("*") if file.is_file()} == {*copies, out / "rows.jsonl"}


def test_junit_is_utf_8_whatever_the_locale(project):
    with Store(project.path / ".compatrix") as store:
        store.add([Row(cell="c", axes={}, route="env", outcome="fail", cause="café")])
        store.add([Row(cell="fine", axes={}, route="env", outcome="pass")])
    latin = {"PYTHONIOENCODING": "latin-1"}
    with project.start("results", "-f", "junit", "--failures", env=latin, text=False) as process:
        (case,) = ET.parse(process.stdout).iter("testcase")
    assert case.find("failure").get("message") == "fail: café"
