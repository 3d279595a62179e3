"""What every command shares: help, --verbose, and streams that nobody reads."""

import os
import subprocess

import pytest
from support import ROOT

from compatrix.cli import catalog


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
