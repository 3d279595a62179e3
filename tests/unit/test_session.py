"""Grading, faults, and the session that every search stands on."""

import sys
from dataclasses import replace

import pytest
from worlds import Planted, World, cell

from compatrix.answers.answer import Undecided
from compatrix.answers.ends import standard_between
from compatrix.answers.faults import recurring, same_fault
from compatrix.answers.grading import Standard, grade
from compatrix.answers.session import OutOfTime
from compatrix.answers.trials import Trial
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row

TESTS = ["a.py::test_one", "a.py::test_two", "b.py::test_three"]


def row(outcome="fail", cause=None, case="suite::a.py::test_one", **more):
    fields = {"route": "command", "stage": "run", **more}
    return Row(cell="c", axes={}, case=case, outcome=Outcome(outcome), cause=cause, **fields)


def graded(*planted, tests=TESTS):
    session = World({"lib": 2}, tests, list(planted)).session()
    (old,) = session.run([cell(lib=1)])
    return session, session.grade([cell(lib=2)], Standard(old))[0]


@pytest.mark.parametrize(
    ("effect", "verdict"),
    [
        ("fail", "bad"),
        ("unloadable", "bad"),
        ("skip", "untested"),
        ("skip-file", "untested"),
        ("uncollected", "untested"),
        ("flaky", "untested"),
    ],
)
def test_a_test_that_no_longer_passes_is_never_good(effect, verdict):
    _, found = graded(Planted({"lib": {2}}, TESTS[:1], effect))
    assert found.verdict == verdict
    (fault,) = [*found.faults, *found.gaps]
    assert f"suite::{TESTS[0]}" in [check.case for check in fault.checks]


@pytest.mark.parametrize("effect", ["fail", "skip", "flaky"])
def test_what_the_reference_does_not_pass_either_is_no_fault(effect):
    assert graded(Planted({}, TESTS[:1], effect))[1].is_good


def test_an_error_that_turns_into_wrong_numbers_is_bad():
    old, new = (Trial(cell(), [row(outcome, case="net")]) for outcome in ("fail", "mismatch"))
    assert grade(new, Standard(old)).verdict == "bad"


def test_a_suite_that_starts_to_crash_as_it_ends_is_broken():
    crash = row("crash", case="suite")
    old, new = Trial(cell(), [row("pass")]), Trial(cell(), [row("pass"), crash])
    standard = standard_between(old, new, ("old", "new"))
    assert grade(old, standard).is_good and grade(new, standard).failures == [crash]


def test_a_complaint_counts_only_against_the_packages_that_it_names():
    clean = row("pass", case=None, route="env", stage="import")
    cause = "The package scipy requires numpy>=1.17.3,<1.25.0, but 1.26.4 is installed"
    clash = replace(clean, outcome=Outcome.FAIL, stage="pip-check", cause=cause)
    old, new = Trial(cell(), [clean, row("pass")]), Trial(cell(), [clash, row("pass")])
    assert grade(new, Standard(old, about=frozenset({"scipy"}))).verdict == "bad"
    others = frozenset({"app", "scipy"})
    assert grade(new, Standard(old, about=others)).verdict == "untested"
    assert grade(new, Standard(new, faultless=True, about=others)).is_good


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        (
            "ImportError: cannot import name 'f' from 'lib' ($PREFIX/lib/__init__.py)",
            "import app: AttributeError: module 'lib' has no attribute 'f'. Did you mean: 'g'?",
            True,
        ),
        (
            "AttributeError: module 'numpy' has no attribute 'float_'",
            "AttributeError: `np.float_` was removed in the NumPy 2.0 release.",
            True,
        ),
        ("TypeError: fit() takes 2 arguments", "TypeError: Tree.fit() takes 3 arguments", True),
        (
            "ValueError: the array has an incompatible dtype",
            "ValueError: node array from the pickle has an incompatible dtype",
            True,
        ),
        (
            "AttributeError: module 'one' has no attribute 'f'",
            "AttributeError: module 'two' has no attribute 'f'",
            False,
        ),
        ("KeyError: no column is named 'a'", "KeyError: no column is named 'b'", False),
        ("ValueError: numpy.dtype size changed", "ValueError: the array has a wrong dtype", False),
    ],
)
def test_one_error_in_two_wordings_is_one_fault(one, other, is_same):
    assert same_fault(row(cause=one), row(cause=other)) == is_same


def test_bare_assertions_are_one_fault_only_within_one_test():
    one, two = (
        row(cause="assert 1 == 2", case="s::t[1]"),
        row(cause="assert 3 == 4", case="s::t[2]"),
    )
    assert same_fault(one, two)
    assert not same_fault(one, replace(two, case="s::other"))


def test_a_search_narrows_to_one_fault_and_runs_nothing_twice():
    world = World({"lib": 4}, TESTS)
    world.planted.append(Planted({"lib": {3, 4}}, TESTS[:2], cause="KeyError: 'a'"))
    world.planted.append(Planted({"lib": {4}}, TESTS[2:], cause="KeyError: 'b'"))
    session = world.session()
    old, _ = session.run([cell(lib=1), cell(lib=4)])
    (new,) = session.grade([cell(lib=4)], Standard(old))
    first, _ = new.faults
    narrow = Standard(old).narrowed(first.checks)
    for _ in range(2):
        grades = session.grade([cell(lib=n) for n in (1, 2, 3, 4)], narrow)
    assert [one.verdict for one in grades] == ["good", "good", "bad", "bad"]
    assert recurring(new.faults, grades[2].faults) == [first]
    assert len(grades[1].trial.passed) == 2
    assert (session.environments, session.whole_runs, world.runs.total()) == (4, 2, 4)
    assert "Trying lib 2.0.0 and lib 3.0.0, on 2 checks" in world.said


def test_a_verdict_that_does_not_repeat_is_no_answer():
    session, found = graded()
    assert session.confirm([found])[0].is_good
    session.trials.world.planted.append(Planted({}, TESTS[:1]))
    with pytest.raises(Undecided, match="flaky"):
        session.confirm([found])


def test_nothing_begins_once_the_budget_is_spent():
    world = World({"lib": 2}, TESTS)
    with pytest.raises(OutOfTime):
        world.session(budget=0).run([cell(lib=1)])
    assert not world.runs


@pytest.mark.parametrize("effect", ["fail", "uncollected", "unloadable"])
def test_the_work_of_grading_grows_no_faster_than_the_tests(effect):
    def calls(count):
        tests = [f"t.py::test_{n}" for n in range(count)]
        made = []
        sys.setprofile(lambda *_: made.append(None))
        try:
            _, found = graded(Planted({"lib": {2}}, tests[::2], effect, "assert 1"), tests=tests)
            recurring(found.faults, found.faults)
        finally:
            sys.setprofile(None)
        return len(made)

    assert calls(10_000) < 11 * calls(1000)
