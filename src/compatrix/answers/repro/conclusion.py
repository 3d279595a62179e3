"""The verdict that one script's runs on two stacks allow."""

import enum
from dataclasses import dataclass, field

from packaging.version import Version

from compatrix.answers.repro.demands import blames_the_message, demands_an_error
from compatrix.answers.repro.experiments import Comparison, is_the_wanted_error, outputs_of
from compatrix.answers.repro.gaps import find_gaps
from compatrix.answers.repro.plan import Plan
from compatrix.answers.repro.runs import Seen, is_marked
from compatrix.answers.trials import stack_text
from compatrix.model.case import Header
from compatrix.model.outcome import Outcome


class Verdict(enum.StrEnum):
    REPRODUCES = "reproduces"
    FIXED = "fixed since"
    CANNOT_REPRODUCE = "cannot reproduce"


@dataclass(frozen=True)
class Conclusion:
    verdict: Verdict | None
    sentence: str
    #: What it takes to get a verdict, if there is none.
    missing: list[str] = field(default_factory=list)


def _no_verdict(*gaps: str) -> Conclusion:
    return Conclusion(None, " ".join(["No verdict.", *gaps]), list(gaps))


def conclude(comparison: Comparison, plan: Plan, header: Header) -> Conclusion:
    old, new = comparison.old, comparison.new
    then, now = stack_text(old.trial), stack_text(new.trial)
    if plan.maker:
        written = ", ".join(f"{name} {plan.maker.reported[name]}" for name in plan.maker.imported)
        then += f", on a file written with {written}"
    if old.seen == Seen.BUG:
        return _once_shown(comparison, plan, then, now)
    if new.seen == Seen.BUG and (comparison.symptom or is_marked(header)):
        sentence = f"It reproduces with {now} ({new.cause}), but not with {then} ({old.cause})."
        return Conclusion(Verdict.REPRODUCES, sentence)

    gaps = find_gaps(comparison, plan, header)
    if gaps:
        return _no_verdict(*gaps)
    today = f" and with {now}." if new.seen == Seen.PASSES else f". With {now}: {new.cause}."
    sentence = f"Cannot reproduce: the script passes with {then}{today}"
    return Conclusion(Verdict.CANNOT_REPRODUCE, sentence)


def _once_shown(comparison: Comparison, plan: Plan, then: str, now: str) -> Conclusion:
    """Where the bug shows on the reporter's stack, today's decides."""
    old, new = comparison.old, comparison.new
    shown = f"reproduces with {then} ({old.cause})"
    if new.seen != Seen.BUG and _is_ahead_of_today(comparison, plan):
        sentence = f"It {shown}, which is newer than today's {now}."
        return Conclusion(Verdict.REPRODUCES, sentence)
    if new.seen == Seen.PASSES:
        instead = f" ({new.cause})" if new.cause.startswith("it prints") else ""
        return Conclusion(
            Verdict.FIXED, f"Fixed since: it {shown}, and passes with {now}{instead}."
        )
    if _raises_instead(comparison) and is_the_wanted_error(comparison, plan):
        error = str(new.error).rstrip(".")
        sentence = f"Fixed since: it {shown}. With {now} it raises instead: {error}."
        return Conclusion(Verdict.FIXED, sentence)
    doubt = _doubt(comparison, plan)
    if doubt:
        return _no_verdict(f"It {shown}. With {now} {doubt} {plan.script_file}.")
    if new.seen == Seen.BUG:
        sentence = f"It reproduces with {then}, and still with {now}: {new.cause.rstrip('.')}."
        return Conclusion(Verdict.REPRODUCES, sentence)
    how = "could not be run" if new.seen == Seen.UNRUN else "ends in another way"
    return Conclusion(Verdict.REPRODUCES, f"It {shown}. With {now} it {how}: {new.cause}.")


def _doubt(comparison: Comparison, plan: Plan) -> str | None:
    """Why today's run may or may not show a fix, and what to do in the script's file."""
    new = comparison.new
    if _raises_instead(comparison) or _has_a_new_message(comparison, plan):
        return (
            f"it raises {new.error} instead, which may be the fix or may only come first: "
            "if it is the right answer, catch it in"
        )
    ran_to_its_end = new.row.outcome == Outcome.PASS
    if new.seen == Seen.UNCLEAR and ran_to_its_end:
        return f"{new.cause}, and the report does not say whether that is right: add an assert to"
    is_reworded = new.seen == Seen.OTHER and ran_to_its_end
    if is_reworded or (new.seen == Seen.BUG and _goes_on_differently(comparison, plan)):
        return (
            "it catches an exception too, and prints something else: leave only the wrong step in"
        )
    if new.seen == Seen.BUG and _stops_at_a_proper_error(comparison, plan):
        return (
            "it stops there too, but the report asks for an exception: leave only the wrong step in"
        )
    return None


def _is_ahead_of_today(comparison: Comparison, plan: Plan) -> bool:
    """A bug in a release candidate is not fixed by the release before it."""
    for name, newest in plan.stack.newest.items():
        had = comparison.old.trial.packages.get(name)
        if had and Version(Version(had).public) > Version(newest):
            return True
    return False


def _raises_instead(comparison: Comparison) -> bool:
    """Whether another exception has taken the bug's place."""
    old, new = comparison.old, comparison.new
    if old.seen != Seen.BUG or new.seen in (Seen.BUG, Seen.UNRUN) or new.crashed or not new.error:
        return False
    if old.crashed or old.error is None:
        return True
    # A message is often reworded, but one from another place may be a new check of the input.
    return old.error.kind != new.error.kind or old.place != new.place


def _has_a_new_message(comparison: Comparison, plan: Plan) -> bool:
    """Where the report is about an error's words, other words may be the fix."""
    old, new = comparison.old.error, comparison.new.error
    return bool(old and new and old != new) and blames_the_message(plan.report.quotes)


def _goes_on_differently(comparison: Comparison, plan: Plan) -> bool:
    """Whether a script that catches the quoted error on both stacks differs in something else.

    The error may then be the proper one, which the report shows for comparison.
    """
    old, new = comparison.old, comparison.new
    if not plan.script.catches or not plan.symptom or old.crashed:
        return False
    if ("Traceback" in old.row.log) != ("Traceback" in new.row.log):
        return True
    printed = [run.row.log.partition("Traceback")[0] for run in (old, new)]
    changes = outputs_of(comparison, plan).changes(*printed)
    return not all(change.keeps_the_numbers for change in changes)


def _stops_at_a_proper_error(comparison: Comparison, plan: Plan) -> bool:
    """As in "the first call raises, and the second should too"."""
    old = comparison.old
    if old.error is None or old.crashed or plan.maker or not demands_an_error(plan.report.quotes):
        return False
    raised_in = old.lines_of(plan.script_file.name)
    return bool(raised_in) and raised_in.isdisjoint(plan.last_step)
