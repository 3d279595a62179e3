"""A session that runs only some tests, on the real runner and the real pytest."""

import datetime

import pytest
from worlds import publish_pytest

from compatrix.answers.grading import Standard
from compatrix.answers.session import Session
from compatrix.answers.trials import Trials
from compatrix.config.checks import checks_of
from compatrix.config.load import load
from compatrix.config.overrides import Overrides
from compatrix.model.cell import Cell
from compatrix.runner.listener import Listener
from compatrix.runner.options import RunOptions

SUITE = """
    import atexit, os, pathlib, lib, pytest

    if lib.VERSION == "3":
        atexit.register(os.abort)

    @pytest.mark.parametrize("name", ["a"] if lib.VERSION == "4" else ["a", "b*", "b2"])
    def test_it(name):
        with pathlib.Path("../ran").open("a") as stream:
            stream.write(f"{lib.VERSION}{name} ")
"""


@pytest.fixture
def search(project, index, monkeypatch):
    """Grades a release on one test. Each call is a new session that takes up the same search."""
    publish_pytest(index)
    for version in "1234":
        index.add("lib", version)
    project.write("test_x.py", SUITE)
    monkeypatch.chdir(project.path)
    for name, value in project.variables.items():
        monkeypatch.setenv(name, value)
    matrix = load(None, None, Overrides(command=["pytest"], axes={"lib": ["1"]}))
    options = RunOptions(trusted_since=datetime.datetime.now(datetime.UTC))

    def grade(version):
        session = Session(Trials(matrix, options, Listener(), checks_of(matrix)))
        (whole,) = session.run(session.trials.runner.resolver.cells())
        assert whole.passed, whole.rows[-1].log
        one = [key for key in whole.passed if key.case.endswith("[b*]")]
        cell = Cell.of({**whole.cell.axes, "lib": version})
        return session.grade([cell], Standard(whole).narrowed(one))[0]

    return grade


def test_only_the_named_test_runs_and_a_new_session_takes_up_its_row(search, project):
    assert [search("2").verdict for _ in range(2)] == ["good", "good"]
    assert (project.path.parent / "ran").read_text() == "1a 1b* 1b2 2b* "


def test_a_named_test_that_is_not_collected_is_untested(search):
    assert [search("4").verdict for _ in range(2)] == ["untested", "untested"]


def test_a_crash_after_the_named_test_is_stored_with_it(search):
    for _ in range(2):
        assert [row.outcome for row in search("3").trial.failures] == ["crash"]
