"""Running a report on its own stack and today's, and saying what that shows."""

import enum
import re
from collections.abc import Sequence
from dataclasses import replace

from packaging.version import Version

from compatrix.answers.answer import Answer, listed
from compatrix.answers.repro import files
from compatrix.answers.repro.experiments import Comparison, compare, is_the_wanted_error
from compatrix.answers.repro.gaps import find_gaps
from compatrix.answers.repro.plan import Plan, preview
from compatrix.answers.repro.runs import Run, Seen, is_marked
from compatrix.answers.trials import Trials, require_same, stack_text
from compatrix.errors import InputError
from compatrix.model.case import Header
from compatrix.model.cell import Cell
from compatrix.model.outcome import Outcome


class Verdict(enum.StrEnum):
    REPRODUCES = "reproduces"
    FIXED = "fixed since"
    CANNOT_REPRODUCE = "cannot reproduce"


def judge(trials: Trials, plan: Plan) -> Answer:
    cells = trials.runner.resolver.cells()
    if len(cells) > 2 or len(trials.checks) != 1:
        raise InputError(
            f"{plan.matrix} is no longer one script on two stacks; use `run -m {plan.matrix}`"
        )
    comparison = _run(trials, [cells[0], cells[-1]], plan)
    if comparison.old.seen == Seen.PASSES and Seen.BUG not in comparison.seen:
        plan, comparison = _with_optional_packages(trials, plan, comparison)
    if comparison.seen == (Seen.PASSES, Seen.PASSES):
        plan, comparison = _with_another_release(trials, plan, comparison)
    if Seen.BUG in comparison.seen and Seen.PASSES in comparison.seen:
        _confirm(trials, plan, comparison)
    _keep_what_was_found(plan, comparison)
    return _answer(comparison, plan, _header(trials))


def only_definitions(plan: Plan) -> Answer:
    """For a script that would pass without doing anything."""
    gap = f"The script defines things and runs nothing: add the call to {plan.script_file}."
    return Answer({**preview(plan).fields, "missing": [gap]}, plan.notes, f"No verdict. {gap}", 2)


def _header(trials: Trials) -> Header:
    return trials.checks[0].case.header


def _run(trials: Trials, cells: Sequence[Cell], plan: Plan, *, anew: bool = False) -> Comparison:
    # One after the other, since a bug may depend on the machine's load.
    ran = [trials.run_all([cell], anew=anew)[0] for cell in cells]
    return compare(ran, plan, _header(trials))


def _with_optional_packages(
    trials: Trials, plan: Plan, comparison: Comparison
) -> tuple[Plan, Comparison]:
    """The plan and the runs with those packages, if the bug shows then."""
    old, new, stack = comparison.old.trial, comparison.new.trial, plan.stack
    added = {name: value for name, value in stack.optional.items() if name not in old.packages}
    if not added:
        return plan, comparison
    for_today = dict.fromkeys(added, "auto")
    cells = [Cell.of({**old.cell.axes, **added}), Cell.of({**new.cell.axes, **for_today})]
    again = _run(trials, cells, plan)
    if Seen.BUG not in again.seen:
        return replace(
            plan, notes=[*plan.notes, f"It was tried with {listed(added)} too."]
        ), comparison
    stack = replace(
        stack,
        reported=stack.reported | added,
        today=stack.today | for_today,
        guessed=stack.guessed | dict.fromkeys(added, "the bug shows only with it installed"),
    )
    note = f"The bug shows only with {listed(added)} installed, which the script does not import."
    return replace(plan, stack=stack, notes=[*plan.notes, note]), again


def _with_another_release(
    trials: Trials, plan: Plan, comparison: Comparison
) -> tuple[Plan, Comparison]:
    """The plan and the runs with the first other release that shows the report's symptom."""
    old, new, stack = comparison.old.trial.cell, comparison.new.trial.cell, plan.stack
    for name, version in stack.others:
        if old.axes.get(name) != stack.reported[name]:
            # The user has corrected the matrix.
            break
        again = _run(trials, [Cell.of({**old.axes, name: version}), new], plan)
        if again.seen == (Seen.BUG, Seen.PASSES) and again.symptom:
            why = "the bug shows with this release"
            reported, guessed = stack.reported | {name: version}, stack.guessed | {name: why}
            return replace(plan, stack=replace(stack, reported=reported, guessed=guessed)), again
        plan = replace(plan, notes=[*plan.notes, f"It was tried with {name} {version} too."])
    return plan, comparison


def _confirm(trials: Trials, plan: Plan, first: Comparison) -> None:
    """A difference between the stacks must show again in new processes."""
    second = _run(trials, [first.old.trial.cell, first.new.trial.cell], plan, anew=True)
    for before, after in ((first.old, second.old), (first.new, second.new)):
        require_same(before.seen, after.seen, before.trial, after.trial)


def _keep_what_was_found(plan: Plan, comparison: Comparison) -> None:
    """Write the symptom and the added packages down, so that `run` and `bisect` see the bug too."""
    if Seen.BUG not in comparison.seen:
        return
    header, symptom = dict(plan.header), comparison.symptom
    if symptom and symptom.pattern:
        runs = (comparison.old, comparison.new)
        found = [bool(re.search(symptom.pattern, run.row.log, re.MULTILINE)) for run in runs]
        if found == [run.seen == Seen.BUG for run in runs]:
            header["bug-output"] = symptom.pattern
    files.write(plan.folder, replace(plan, header=header).texts())


def _answer(comparison: Comparison, plan: Plan, header: Header) -> Answer:
    verdict, sentence, missing = _conclude(comparison, plan, header)
    if comparison.new.seen == Seen.BUG:
        sentence += _newer_releases(comparison.new, plan)
    if verdict and plan.stack.guessed:
        names = ["the date" if name == "as-of" else name for name in plan.stack.guessed]
        sentence += f" Guessed: {listed(names)}."
    runs = {"reported": comparison.old, "today": comparison.new}
    lines = list(plan.notes)
    results = {}
    for title, run in runs.items():
        lines += _describe(title, run, with_output=verdict is None)
        results[title] = {
            "cell": run.trial.cell.id,
            "seen": run.seen,
            "cause": run.cause,
            "packages": run.trial.packages,
        }
    if Seen.BUG in comparison.seen and not (comparison.symptom or is_marked(header)):
        lines.append("The report quotes no error, so the script's own check counts as the bug.")
    fields = {
        **preview(plan).fields,
        "symptom": comparison.symptom.text if comparison.symptom else None,
        "ran": True,
        "verdict": verdict,
        "missing": missing,
        "results": results,
    }
    return Answer(fields, lines, sentence, 0 if verdict else 2)


def _newer_releases(today: Run, plan: Plan) -> str:
    """Another package's pin can keep today's stack from a release that may have the fix."""
    untried = []
    for name, version in plan.stack.newest.items():
        installed = today.trial.packages.get(name)
        if installed and Version(installed) < Version(version):
            untried.append(f"{name} {version}")
    return f" Newer, and not tried: {listed(untried)}." if untried else ""


def _describe(title: str, run: Run, *, with_output: bool) -> list[str]:
    lines = [f"{title:8}  {run.seen:7}  {stack_text(run.trial)}"]
    if run.seen != Seen.PASSES:
        lines[0] += f": {run.cause}"
    if with_output and run.row.case:
        lines += [f"    {line[:200]}" for line in run.row.log.splitlines()[-6:]]
    return lines


def _raises_instead(comparison: Comparison) -> bool:
    """Whether an exception of another kind has taken the bug's place."""
    old, new = comparison.old, comparison.new
    if old.seen != Seen.BUG or new.seen in (Seen.BUG, Seen.UNRUN) or new.crashed or not new.error:
        return False
    return old.crashed or old.error is None or old.error.kind != new.error.kind


def _conclude(
    comparison: Comparison, plan: Plan, header: Header
) -> tuple[Verdict | None, str, list[str]]:
    """The verdict, its sentence, and what is missing if there is none."""
    old, new = comparison.old, comparison.new
    then, now = stack_text(old.trial), stack_text(new.trial)
    if plan.maker:
        written = ", ".join(f"{name} {plan.maker.reported[name]}" for name in plan.maker.imported)
        then += f", on a file written with {written}"
    shown = f"reproduces with {then} ({old.cause})"

    if comparison.seen == (Seen.BUG, Seen.PASSES):
        instead = f" ({new.cause})" if comparison.symptom and old.row.cause is None else ""
        return Verdict.FIXED, f"Fixed since: it {shown}, and passes with {now}{instead}.", []
    if _raises_instead(comparison):
        if is_the_wanted_error(comparison, plan):
            sentence = f"Fixed since: it {shown}. With {now} it raises, as asked: {new.error}."
            return Verdict.FIXED, sentence, []
        gap = (
            f"It {shown}. With {now} it raises {new.error} instead, which may be the fix or "
            f"may only come first: if it is the right answer, catch it in {plan.script_file}."
        )
        return None, f"No verdict. {gap}", [gap]
    if comparison.seen == (Seen.BUG, Seen.UNCLEAR) and new.row.outcome == Outcome.PASS:
        gap = (
            f"It {shown}. With {now} {new.cause}, and the report does not say whether that is "
            f"right: add an assert to {plan.script_file}."
        )
        return None, f"No verdict. {gap}", [gap]
    if comparison.seen == (Seen.BUG, Seen.BUG):
        sentence = f"It reproduces with {then}, and still with {now}: {new.cause}."
        return Verdict.REPRODUCES, sentence, []
    if old.seen == Seen.BUG:
        how = "could not be run" if new.seen == Seen.UNRUN else "ends in another way"
        return Verdict.REPRODUCES, f"It {shown}. With {now} it {how}: {new.cause}.", []
    if new.seen == Seen.BUG and (comparison.symptom or is_marked(header)):
        sentence = f"It reproduces with {now} ({new.cause}), but not with {then} ({old.cause})."
        return Verdict.REPRODUCES, sentence, []

    gaps = find_gaps(comparison, plan, header)
    if gaps:
        return None, " ".join(["No verdict.", *gaps]), gaps
    today = f" and with {now}." if new.seen == Seen.PASSES else f". With {now}: {new.cause}."
    return Verdict.CANNOT_REPRODUCE, f"Cannot reproduce: the script passes with {then}{today}", []
