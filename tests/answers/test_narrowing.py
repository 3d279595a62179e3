"""A session that runs only some tests, on the real runner and the real pytest."""

import pytest

from compatrix.answers.grading import Standard
from compatrix.answers.session import Session
from compatrix.answers.trials import Trials
from compatrix.config.checks import checks_of
from compatrix.config.load import load
from compatrix.config.overrides import Overrides
from compatrix.runner.listener import Listener
from compatrix.runner.options import RunOptions

SUITE = """
    import pathlib, pytest

    @pytest.mark.parametrize("name", ["a", "b*", "b2"])
    def test_it(name):
        with pathlib.Path("../ran").open("a") as stream:
            stream.write(name + " ")
"""


@pytest.mark.real
def test_only_the_named_tests_run(real_project, monkeypatch):
    real_project.write("test_x.py", SUITE)
    monkeypatch.chdir(real_project.path)
    monkeypatch.setenv("COMPATRIX_CACHE_DIR", real_project.variables["COMPATRIX_CACHE_DIR"])
    matrix = load(None, None, Overrides(command=["pytest"]))
    session = Session(Trials(matrix, RunOptions(), Listener(), checks_of(matrix)))
    cells = session.trials.runner.resolver.cells()
    (whole,) = session.run(cells)
    one = [key for key in whole.passed if key.case.endswith("[b*]")]
    (again,) = session.confirm(session.grade(cells, Standard(whole).narrowed(one)))
    assert again.trial.passed == set(one)
    assert (real_project.path.parent / "ran").read_text() == "a b* b2 b* "
    assert (session.environments, session.whole_runs) == (1, 1)
