"""What a check gets when something that it waits for did not pass."""

from __future__ import annotations

from dataclasses import replace

from compatrix.model.keys import ENV, ENV_KEY
from compatrix.model.outcome import Outcome
from compatrix.model.result import WHOLE, Result, Results
from compatrix.model.route import Role
from compatrix.runner.plan import Job

#: These say nothing of any package, so they are passed on as they are.
_NO_VERDICT = (Outcome.ERROR, Outcome.NOT_RUN)


def by_environment(job: Job, env: Result) -> Result | None:
    """Declared pins that clash stop nothing: whether it works all the same is the question."""
    if job.key == ENV_KEY or env.passed or (env.failed and env.stage == "pip-check"):
        return None
    if env.outcome is Outcome.NOT_RUN and job.skip:
        # It is still solved, so that its row has its packages or its conflict.
        return None
    return _blocked(env, "the environment", ENV, _NO_VERDICT)


def by_reference(job: Job, reference: Results | None) -> Result | None:
    """For the case as a whole. A failing item blocks only that item."""
    if not job.after or not reference or reference[WHOLE].passed:
        return None
    return item_by_reference(job, reference[WHOLE])


def item_by_reference(job: Job, result: Result) -> Result:
    assert job.after is not None
    kept = (*_NO_VERDICT, Outcome.CONFLICT, Outcome.UNAVAILABLE)
    return _blocked(result, f"its {job.after.route} route", job.after.route, kept)


def by_other_environment(role: Role, result: Result) -> Result:
    """A failure over there is no finding about this cell."""
    return _blocked(result, f"the {role.value}", role.value, (*_NO_VERDICT, Outcome.UNSUPPORTED))


def by_generated_inputs(reference: Result) -> Result:
    """Made-up values, such as a divisor of 0, can crash a healthy graph."""
    if reference.outcome is Outcome.CRASH and (reference.inputs, reference.stage) == (
        "generated",
        "run",
    ):
        cause = f"{reference.cause} on generated inputs, which may be invalid; give NAME.inputs.npz"
        return replace(reference, outcome=Outcome.BLOCKED, cause=cause)
    return reference


def _blocked(beneath: Result, what: str, name: str, kept: tuple[Outcome, ...]) -> Result:
    # Another environment has no row of its own, so its log has to be found here.
    log = beneath.log if name in (role.value for role in Role) else ""
    if beneath.outcome in kept:
        return Result(beneath.outcome, beneath.stage, beneath.cause, log, blocked_by=name)
    cause = f"{what} ended in {beneath.outcome}: {beneath.cause}"
    return Result(Outcome.BLOCKED, beneath.stage, cause, log, blocked_by=name)
