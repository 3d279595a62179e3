"""The exit status of a run."""

import pytest

from compatrix.model.ending import Checked, ending
from compatrix.model.outcome import FAILURES, Outcome


def rows(text):
    """From words such as `env:pass`, `script:fail:known`, and `script:blocked:env`."""
    found = []
    for word in text.split():
        route, outcome, *more = word.split(":")
        failed, by = outcome in FAILURES, "env" if "env" in more else None
        found.append(Checked(route, Outcome(outcome), "why", failed, "known" in more, by))
    return found


@pytest.mark.parametrize(
    ("text", "flags", "status", "is_judged"),
    [
        ("env:pass eager:pass eager:not-run", {}, 0, True),
        ("env:pass eager:pass eager:not-run", {"strict": True}, 1, True),
        ("env:pass eager:pass eager:error", {}, 3, True),
        ("env:pass eager:fail eager:error", {}, 1, True),
        ("env:pass eager:fail:known", {}, 0, True),
        ("env:fail:known eager:blocked:env", {}, 0, True),
        ("env:pass eager:not-run", {}, 1, False),
        ("env:pass eager:unsupported", {}, 1, False),
        ("env:conflict eager:blocked:env", {}, 1, False),
        ("env:error eager:error", {}, 3, False),
        ("env:pass eager:pass inductor:blocked", {}, 0, True),
        ("env:pass eager:pass inductor:blocked", {"routes": ["inductor"]}, 1, False),
        ("env:pass", {"routes": ["env"]}, 0, True),
        ("env:conflict", {}, 0, True),
        ("env:not-run", {}, 1, False),
        ("", {}, 1, False),
        ("env:not-run eager:not-run", {"solve_only": True}, 0, True),
        ("", {"shard": True}, 0, True),
        ("env:not-run eager:not-run env:conflict eager:blocked:env", {"shard": True}, 0, True),
        ("env:pass eager:not-run", {"shard": True}, 0, True),
        ("env:pass command:blocked command:not-run", {"shard": True}, 1, False),
    ],
)
def test_a_run_has_to_judge_something(text, flags, status, is_judged):
    found = ending(rows(text), **flags)
    assert (found.status, found.reason is None) == (status, is_judged)
