import itertools

import pytest

from compatrix.model.outcome import OUTCOMES, Outcome
from compatrix.model.pairs import Meaning, meaning, pair_up
from compatrix.model.row import Row

STATES = (*OUTCOMES, None)


def row(case, outcome, route="command", **more):
    return Row(cell="c", axes={}, case=case, route=route, outcome=Outcome(outcome), **more)


def paired(before, after):
    pairs = pair_up(*({one.check: one for one in rows} for rows in (before, after)))
    return {pair.key.case or pair.key.route: pair for pair in pairs}


def meanings(before, after):
    return {name: pair.meaning for name, pair in paired(before, after).items()}


@pytest.mark.parametrize("after", STATES)
def test_only_a_pass_is_as_good_as_a_pass(after):
    pair = paired([row("a", "pass")], [row("a", after)] if after else [])["a"]
    assert (pair.meaning is Meaning.SAME) == (after == "pass") == (not pair.is_worse)


def test_only_a_pass_is_a_fix_and_no_outcome_differs_from_itself():
    for before, after in itertools.product(STATES, repeat=2):
        found = meaning(before, after)
        assert found is not Meaning.FIX or after == "pass"
        assert found is Meaning.SAME or before != after


@pytest.mark.parametrize("before", ["fail", "crash", "timeout", "conflict", "unsupported"])
def test_an_error_that_becomes_wrong_numbers_is_a_regression(before):
    assert meaning(Outcome(before), Outcome.MISMATCH) is Meaning.REGRESSION


@pytest.mark.parametrize("stage", ["solve", "export"])
def test_a_maker_that_starts_to_fail_is_a_regression(stage):
    works, fails = [row("a", "pass")], [row("a", "blocked", blocked_by="maker", stage=stage)]
    assert meanings(works, fails) == {"a": "regression"}
    assert meanings(fails, works) == {"a": "fix"}
    assert meanings(fails, fails) == {"a": "same"}


def test_a_test_file_that_stops_importing_is_a_regression():
    before = [row(f"u::{name}", "pass", case_hash="1") for name in ("f.py::a", "g.py::b")]
    after = [row("u::f.py", "fail", case_hash="2"), row("u::g.py::b", "pass", case_hash="2")]
    assert meanings(before, after) == {
        "u::f.py": "regression",
        "u::f.py::a": "lost",
        "u::g.py::b": "same",
    }
    assert paired(before, after)["u::f.py::a"].stopped_by is after[0]


def test_a_new_file_that_stops_all_collection_is_a_regression():
    before, after = [row("u::f.py::a", "pass", case_hash="1")], [row("u::g.py", "fail")]
    assert meanings(before, after)["u::g.py"] == "regression"


def test_an_edit_that_drops_one_test_and_adds_a_failing_one_is_no_regression():
    before = [row(f"u::f.py::{name}", "pass", case_hash="1") for name in "ab"]
    after = [row("u::f.py::b", "pass", case_hash="2"), row("u::f.py::c", "fail", case_hash="2")]
    assert set(meanings(before, after).values()) == {"lost", "same", "new"}


def test_a_test_that_is_not_collected_is_not_put_down_to_another_that_fails():
    before, after = [row("u::f.py::a", "pass")], [row("u::g.py::b", "fail")]
    assert meanings(before, after) == {"u::f.py::a": "lost", "u::g.py::b": "new"}


def test_a_skip_is_not_put_down_to_a_new_failure():
    before, after = [row("u::a", "pass")], [row("u::a", "not-run"), row("u::b", "fail")]
    assert meanings(before, after) == {"u::a": "lost", "u::b": "new"}


@pytest.mark.parametrize("case", ["u", "u::a"])
def test_an_environment_that_failed_harmlessly_and_now_blocks_is_a_regression(case):
    before = [row(None, "fail", "env", stage="pip-check"), row(case, "pass")]
    after = [row(None, "fail", "env", stage="import"), row("u", "blocked", blocked_by="env")]
    pairs = paired(before, after)
    assert pairs["env"].meaning == "regression"
    assert (pairs[case].meaning, pairs[case].stopped_by) == ("lost", after[0])


def test_a_case_as_a_whole_is_held_against_its_items():
    items = [row("u::a", "pass")]
    assert meanings([row("u", "crash")], items) == {"u": "fix", "u::a": "new"}
    assert meanings(items, [row("u", "crash")]) == {"u": "regression", "u::a": "lost"}
    assert meanings([row("u", "pass")], items)["u"] == "same"
    assert meanings([row("u", "pass")], [row("u::a", "fail")])["u::a"] == "regression"
