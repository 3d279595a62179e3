"""What keeps `compare` from saying `same`, although no check got worse."""

import pytest

from compatrix.answers.compare.other_lists import changes_in_other_lists, skips_for_other_lists
from compatrix.answers.compare.unfit import why_unfit
from compatrix.answers.stacks import stated_stack
from compatrix.answers.trials import Trial
from compatrix.model.environment import Locked
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row

AXES = {"source": "pypi", "platform": "linux-64", "python": "3.11", "cuda": "default"}


class Sides:
    """Two checkouts, between which requirements.txt moves codec."""

    def __init__(self, folder, old_dev="mock==1", new_dev="mock==1"):
        self.old = self._side(folder / "old", "1", old_dev)
        self.new = self._side(folder / "new", "2", new_dev)

    def _side(self, folder, version, dev):
        folder.mkdir()
        (folder / "requirements.txt").write_text(f"codec=={version}")
        (folder / "requirements-dev.txt").write_text(dev)
        stack = stated_stack(str(folder / "requirements.txt"), AXES, folder)
        return stack.holding([Locked("codec", version), Locked("pytest", "9")])


def row_of(cause, outcome=Outcome.FAIL, **more):
    fields = {"case": "pytest::test_a", "route": "command", "stage": "run", **more}
    return Row(cell="cell", axes=AXES, outcome=outcome, cause=cause, **fields)


@pytest.mark.parametrize(
    ("row", "advice"),
    [
        (row_of("ModuleNotFoundError: No module named 'a'"), "requirements-dev.txt"),
        (row_of("fixture 'mocker' not found"), "requirements-dev.txt"),
        (row_of("async def function and no async plugin", Outcome.NOT_RUN), "requirements-dev.txt"),
        (row_of("FileNotFoundError: [Errno 2] No such file or directory: 'a/b'"), "in the folder"),
        (row_of("KeyError: 'DATABASE_URL'"), "`env`"),
        (row_of("ModuleNotFoundError: No module named 'a'", known=True), ""),
        (row_of("AssertionError: assert 1 == 2"), ""),
    ],
)
def test_a_test_that_lacks_something_on_both_sides_is_no_evidence(tmp_path, row, advice):
    new = Sides(tmp_path).new
    said = why_unfit(new, Trial(new.cell, [row]), Trial(new.cell, [row]))
    assert advice in said and bool(said) == bool(advice)


def test_an_old_side_that_cannot_be_installed_is_no_evidence(tmp_path):
    new = Sides(tmp_path).new
    refused = row_of("needs 3.11", Outcome.CONFLICT, case=None, route="env", stage="install")
    before = Trial(new.cell.with_axes({"python": "3.10"}), [refused])
    assert why_unfit(new, before, Trial(new.cell, [])).endswith("give --axis python=3.11")


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("mock==1", "mock==2", "mock"),
        ("pytest==7", "pytest==9", "pytest"),
        ("mock==1\npytest", "pytest", "mock"),
        ("-r requirements.txt\nmock==1", "-r requirements.txt\nmock==1", ""),
        ("codec==1\nmock==1", "codec==2\nmock==1", ""),
        ("mock==1; os_name == 'nt'", "mock==2; os_name == 'nt'", ""),
    ],
)
def test_a_change_to_another_requirements_file_counts_unless_it_ran(tmp_path, old, new, named):
    sides = Sides(tmp_path, old, new)
    said = changes_in_other_lists(sides.old, sides.new, sides)
    assert f"requirements-dev.txt changes {named} " in said if named else not said


def test_a_test_that_skips_for_a_package_of_another_requirements_file_counts(tmp_path):
    sides = Sides(tmp_path, new_dev="PyYAML")
    assert "pyyaml" in skips_for_other_lists(sides.new, sides, [row_of("could not import 'yaml'")])
    assert not skips_for_other_lists(sides.new, sides, [row_of("only on Windows")])
