"""When one cell's isolated run confirms another's failure."""

from dataclasses import replace

import pytest

from compatrix.model.outcome import Outcome
from compatrix.model.result import Result
from compatrix.runner.reuse.confirmations import Confirmations

FAILURE = Result(Outcome.FAIL, cause="off by 1", trace={"read": ["lib"]}, reads={"opened a": "1"})


class Owners:
    def __init__(self, **versions):
        self.versions = versions

    def signature(self, trace):
        return str([self.versions[name] for name in trace["read"]])


def after(second):
    confirmations = Confirmations()
    confirmations.note_first("step", "a", FAILURE)
    confirmations.note_second("step", "a", Owners(lib=1, side=1), second)
    return confirmations


@pytest.mark.parametrize(
    ("key", "first", "lib", "is_confirmed"),
    [
        ("step", FAILURE, 1, True),
        ("step", FAILURE, 2, False),
        ("another step", FAILURE, 1, False),
        ("step", replace(FAILURE, cause="off by 2"), 1, False),
        ("step", replace(FAILURE, outcome=Outcome.MISMATCH), 1, False),
        ("step", replace(FAILURE, trace={"read": ["lib", "side"]}), 1, False),
        ("step", replace(FAILURE, trace=None), 1, False),
        ("step", replace(FAILURE, reads={"opened a": "2"}), 1, False),
        ("step", replace(FAILURE, reads=None), 1, False),
    ],
)
def test_only_the_same_failure_from_the_same_reads_is_confirmed(key, first, lib, is_confirmed):
    confirmations = after(FAILURE)
    confirmations.note_first(key, "b", first)
    assert bool(confirmations.confirmed_failure(key, "b", Owners(lib=lib, side=2))) == is_confirmed


@pytest.mark.parametrize("second", [Result(Outcome.PASS), replace(FAILURE, cause="off by 2")])
def test_an_isolated_run_that_ends_otherwise_confirms_nothing(second):
    confirmations = after(second)
    confirmations.note_first("step", "b", FAILURE)
    assert not confirmations.confirmed_failure("step", "b", Owners(lib=1))


def test_a_step_that_was_flaky_anywhere_is_confirmed_everywhere():
    confirmations = after(FAILURE)
    confirmations.note_first("step", "b", FAILURE)
    confirmations.note_second("step", "b", Owners(lib=2), Result(Outcome.PASS, handover="file"))
    confirmations.note_first("step", "c", FAILURE)
    assert not confirmations.confirmed_failure("step", "c", Owners(lib=1))
    assert not confirmations.is_made_in_isolation("step", "file")
