"""The exit status of a run, wherever it was started."""

from __future__ import annotations

from typing import Collection, NamedTuple, Sequence

from compatrix.model.keys import CELL_ROUTES, ENV
from compatrix.model.outcome import FAILURES, OUTCOMES, Outcome

_VERDICTS = (*FAILURES, Outcome.PASS)
#: These answer whether a cell installs, and say nothing of a case.
_UNSOLVED = (Outcome.CONFLICT, Outcome.UNAVAILABLE)


class Checked(NamedTuple):
    """What counts of one row. A bundle has no `Row`."""

    route: str
    outcome: Outcome
    cause: str | None
    is_failure: bool
    known: bool = False
    blocked_by: str | None = None


class Ending(NamedTuple):
    status: int
    #: Set where the run judged nothing that it was asked to.
    reason: str | None = None


def ending(
    checked: Sequence[Checked],
    *,
    strict: bool = False,
    routes: Collection[str] = (),
    solve_only: bool = False,
    shard: bool = False,
) -> Ending:
    """1 for a failure that is not known, else 3 for an `error`, else 1 if nothing was judged.

    The keywords are the flags of `compatrix run`.
    """
    reason = None if solve_only else _why_nothing_judged(checked, routes, shard)
    has_error = any(one.outcome == Outcome.ERROR for one in checked)
    for one in checked:
        if not one.known and (one.is_failure or (strict and one.outcome != Outcome.PASS)):
            return Ending(1, reason)
    if has_error:
        return Ending(1 if strict else 3, reason)
    return Ending(1 if reason else 0, reason)


def _why_nothing_judged(
    checked: Sequence[Checked], routes: Collection[str], shard: bool
) -> str | None:
    # The environment and the reference route are run for the sake of what stands on them.
    asked = []
    for one in checked:
        if one.route in routes and one.route != ENV:
            asked.append(one)
    asked = asked or [one for one in checked if one.route not in CELL_ROUTES]
    asked = asked or [one for one in checked if one.route == ENV]
    for one in asked:
        if one.outcome in _VERDICTS or (one.route == ENV and one.outcome in _UNSOLVED):
            return None
    if any(one.known for one in checked):
        # The matrix says that it ends like this.
        return None
    if shard and not any(_is_for_this_machine(one) for one in asked):
        return None
    if not asked:
        return "nothing was judged: there was no check to run"
    causes: dict[Outcome, str | None] = {}
    for one in asked:
        causes[one.outcome] = causes.get(one.outcome) or one.cause
    parts = []
    for outcome in OUTCOMES:
        if outcome in causes:
            parts.append(f"{outcome} ({causes[outcome]})" if causes[outcome] else str(outcome))
    return f"nothing was judged: every check is {' or '.join(parts)}"


def _is_for_this_machine(one: Checked) -> bool:
    """An environment that blocks a check cannot be solved, or else has a failure of its own."""
    return one.outcome not in (Outcome.NOT_RUN, *_UNSOLVED) and one.blocked_by != ENV
