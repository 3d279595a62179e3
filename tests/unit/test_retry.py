"""What is recorded for each sequence of attempts."""

import pytest

from compatrix.model.outcome import Outcome
from compatrix.model.result import WHOLE, Result
from compatrix.runner.execute.retry import RetryPolicy, run_with_retries

FAST, ISOLATED = RetryPolicy(), RetryPolicy(speedups=False)


@pytest.mark.parametrize(
    ("policy", "attempts", "modes", "recorded"),
    [
        (FAST, "pass", "fast", "pass"),
        (FAST, "error", "fast", "error"),
        (FAST, "blocked", "fast", "blocked"),
        (FAST, "fail fail", "fast isolated", "fail"),
        (FAST, "fail error", "fast isolated", "error"),
        (FAST, "crash mismatch", "fast isolated", "mismatch"),
        (FAST, "fail pass fail", "fast isolated isolated", "flaky"),
        (FAST, "fail pass pass pass", "fast isolated isolated fast", "flaky"),
        (FAST, "fail pass pass fail", "fast isolated isolated fast", "pass"),
        (FAST, "timeout", "fast", "timeout"),
        (FAST, "timeout:forked pass", "fast isolated", "pass"),
        (FAST, "crash:memory pass", "fast fast-alone", "pass"),
        (FAST, "crash:memory crash:memory crash:memory", "fast fast-alone isolated-alone", "crash"),
        (ISOLATED, "fail pass", "isolated isolated", "flaky"),
        (RetryPolicy(repeat=3), "pass pass pass", "isolated isolated isolated", "pass"),
        (RetryPolicy(repeat=3), "pass fail pass", "isolated isolated isolated", "flaky"),
    ],
)
def test_a_failure_is_believed_only_when_an_isolated_run_agrees(policy, attempts, modes, recorded):
    script, seen = iter(attempts.split()), []

    def attempt(mode, items):
        seen.append(("isolated" if mode.isolated else "fast") + ("-alone" if mode.alone else ""))
        outcome, _, how = next(script).partition(":")
        flags = {"forked": how == "forked", "out_of_memory": how == "memory"}
        return {WHOLE: Result(Outcome(outcome), sped_up=not mode.isolated, **flags)}

    assert run_with_retries(attempt, policy)[WHOLE].outcome == recorded
    assert seen == modes.split()


def test_runs_that_stop_at_different_failures_keep_both():
    failed, unreached = Result(Outcome.FAIL), Result(Outcome.BLOCKED, unreached=True)
    runs = iter([{"a": failed, "b": unreached}, {"a": unreached, "b": failed}])
    results = run_with_retries(lambda *_: {WHOLE: Result(Outcome.PASS), **next(runs)}, ISOLATED)
    assert (results["a"].outcome, results["b"].outcome) == ("fail", "fail")


@pytest.mark.parametrize(("overlapped", "again"), [(False, "b::2"), (True, "b::2 b::1")])
def test_a_test_that_ran_beside_another_cell_is_confirmed_with_those_before_it(overlapped, again):
    asked = []

    def attempt(mode, items):
        asked.append(items)
        results = dict.fromkeys((WHOLE, "a::1", "b::1", "b::2", "b::3"), Result(Outcome.PASS))
        return results | {"b::2": Result(Outcome.FAIL, cause="no", overlapped=overlapped)}

    run_with_retries(attempt, RetryPolicy(), is_command=True)
    assert asked == [None, again.split()]
