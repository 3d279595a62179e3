"""Running a report on its own stack and today's, and giving the verdict."""

import datetime
import re
from dataclasses import replace

from packaging.version import Version

from compatrix.answers.answer import Answer
from compatrix.answers.repro.gaps import gaps_in
from compatrix.answers.repro.outputs import Outputs
from compatrix.answers.repro.plan import Plan, preview, write_files
from compatrix.answers.repro.runs import Comparison, Seen, compare, is_the_wanted_error
from compatrix.answers.trials import Trial, Trials, stack_text
from compatrix.errors import InputError
from compatrix.model.case import Header
from compatrix.model.cell import Cell
from compatrix.model.outcome import Outcome
from compatrix.model.words import listed

#: `onnx.helper` stamps a model with onnx's own versions, which ONNX Runtime may not know yet.
_TOO_NEW = re.compile(r"Unsupported model IR version|Opset \d+ is under development")
#: How often today's stack must pass again, if a quick script's result may be down to chance.
_DRAWS = 7
_QUICK_SECONDS = 10
REPRODUCES, FIXED, CANNOT_REPRODUCE = "reproduces", "fixed since", "cannot reproduce"


def judge(trials: Trials, plan: Plan) -> Answer:
    cells, header = trials.runner.resolver.cells(), trials.checks[0].case.header
    if len(cells) > 2 or len(trials.checks) != 1:
        raise InputError(f"{plan.matrix} is no longer one script on two stacks; use `run -m`")
    plan = replace(plan, is_marked=bool(header.bug_output or header.bug_exit_codes))
    # One after the other, since a bug may depend on the machine's load.
    old = _run(trials, plan, cells[0], plan.stack.reported)
    new = _run(trials, plan, cells[-1], plan.stack.today)
    runs = compare([old, new], plan, header)
    runs = _fixed_earlier(trials, plan, header, runs)
    if Seen.BUG in runs.seen and Seen.PASSES in runs.seen:
        # A difference must show again in new processes. sympy asks its questions in random order.
        draws = plan.script.is_random or "sympy" in plan.script.modules
        (old,) = trials.run_all([old.cell], anew=True)
        for _ in range(_DRAWS if draws and runs.new.row.seconds < _QUICK_SECONDS else 1):
            again = compare([old, *trials.run_all([runs.new.trial.cell], anew=True)], plan, header)
            if again.seen != runs.seen:
                gap = f"The bug shows only in some runs: make it steady in {plan.script_file}."
                return no_verdict(_answer(runs, plan), [gap])
    if Seen.BUG in runs.seen:
        _keep_what_was_found(plan, runs)
    return _answer(runs, plan)


def _run(trials: Trials, plan: Plan, cell: Cell, axes: dict[str, str]) -> Trial:
    """With an earlier onnx, which goes into `axes`, while ONNX Runtime refuses the model."""
    (trial,) = trials.run_all([cell])
    is_free = cell.axes.get("onnx") in ("auto", "latest") and not _TOO_NEW.search(plan.report.text)
    for version in plan.stack.earlier_onnx if is_free else []:
        is_refused = any(_TOO_NEW.search(row.log) for row in trial.rows)
        if is_refused and Version(version) < Version(trial.packages["onnx"]):
            axes["onnx"] = version
            (trial,) = trials.run_all([Cell.of({**cell.axes, "onnx": version})])
    return trial


def _fixed_earlier(trials: Trials, plan: Plan, header: Header, runs: Comparison) -> Comparison:
    """Where today's versions refuse the script, the last that run it may show the fix."""
    old, new = runs.old, runs.new
    if old.seen != Seen.BUG or new.seen == Seen.BUG or new.error is None:
        return runs
    if (old.error and old.error.kind == new.error.kind) or is_the_wanted_error(runs, plan):
        return runs
    for days in (365, 730):
        day = datetime.date.fromisoformat(plan.stack.today["as-of"]) - datetime.timedelta(days)
        # Soon after the report, the newest release may be older than the reporter's candidate.
        if str(day - datetime.timedelta(weeks=26)) <= old.trial.cell.axes.get("as-of", ""):
            break
        (trial,) = trials.run_all([Cell.of({**new.trial.cell.axes, "as-of": str(day)})])
        then = compare([old.trial, trial], plan, header)
        if then.new.error and then.new.error.kind == new.error.kind:
            continue
        if then.seen != (Seen.BUG, Seen.PASSES) or _doubt(then, plan):
            break
        plan.stack.today["as-of"] = str(day)
        return replace(then, caveat=f"Those are of {day}, since today's raise {new.error}.")
    return runs


def no_verdict(answer: Answer, gaps: list[str]) -> Answer:
    fields = {**answer.fields, "verdict": None, "missing": gaps}
    return Answer(fields, answer.lines, " ".join(["No verdict.", *gaps]), 2)


def _keep_what_was_found(plan: Plan, runs: Comparison) -> None:
    """Write the symptom and the stacks down, so that `run` and `bisect` see the bug too."""
    header = dict(plan.header)
    if runs.symptom and runs.symptom.pattern:
        pattern = re.compile(runs.symptom.pattern, re.MULTILINE)
        both = (runs.old, runs.new)
        if all(bool(pattern.search(run.row.log)) == (run.seen == Seen.BUG) for run in both):
            header["bug-output"] = pattern.pattern
    write_files(replace(plan, header=header))


def _answer(runs: Comparison, plan: Plan) -> Answer:
    verdict, sentences = _conclude(runs, plan)
    lines, results = list(plan.notes), {}
    for title, run in (("reported", runs.old), ("today", runs.new)):
        cause = "" if run.seen == Seen.PASSES else f": {run.cause}"
        lines.append(f"{title:8}  {run.seen:7}  {stack_text(run.trial)}{cause}")
        if verdict is None and run.row.case:
            for line in run.row.log.splitlines()[-6:]:
                lines.append(f"    {line[:200]}")
        results[title] = {
            "cell": run.trial.cell.id,
            "seen": run.seen,
            "cause": run.cause,
            "packages": run.trial.packages,
        }
    fields = {**preview(plan).fields, "ran": True, "verdict": verdict, "results": results}
    fields["symptom"] = runs.symptom.text if runs.symptom else None
    if verdict is None:
        return no_verdict(Answer(fields, lines, ""), sentences)
    if runs.caveat:
        sentences.append(runs.caveat)
    if plan.stack.guessed:
        sentences.append(f"Guessed: {listed(plan.stack.guessed)}.".replace("as-of", "the date"))
    return Answer(fields, lines, " ".join(sentences))


def _conclude(runs: Comparison, plan: Plan) -> tuple[str | None, list[str]]:
    """The verdict and its sentence, or None and what it takes to get one."""
    old, new = runs.old, runs.new
    then, now = stack_text(old.trial), stack_text(new.trial)
    if plan.maker:
        written = ", ".join(f"{name} {plan.maker.reported[name]}" for name in plan.maker.imported)
        then += f", on a file written with {written}"
    if old.seen == Seen.BUG:
        verdict, sentence = _once_shown(runs, plan, then, now)
        return verdict, [sentence]
    if new.seen == Seen.BUG and (runs.symptom or plan.is_marked):
        sentence = f"It reproduces with {now} ({new.cause}), but not with {then} ({old.cause})."
        return REPRODUCES, [sentence]
    gaps = gaps_in(old, plan)
    if gaps:
        return None, gaps
    today = f" and with {now}." if new.seen == Seen.PASSES else f". With {now}: {new.cause}."
    return CANNOT_REPRODUCE, [f"Cannot reproduce: the script passes with {then}{today}"]


def _once_shown(runs: Comparison, plan: Plan, then: str, now: str) -> tuple[str | None, str]:
    """Where the bug shows on the reporter's stack, today's decides."""
    new, shown = runs.new, f"reproduces with {then} ({runs.old.cause})"
    for name, newest in plan.stack.imported.items():
        # A bug in a release candidate is not fixed by the release before it.
        had = Version(runs.old.trial.packages.get(name, newest)).public
        if new.seen != Seen.BUG and Version(had) > Version(newest):
            return REPRODUCES, f"It {shown}, which is newer than today's {now}."
    doubt = _doubt(runs, plan)
    if new.seen == Seen.PASSES and not doubt:
        instead = f" ({new.cause})" if new.cause.startswith("it prints") else ""
        return FIXED, f"Fixed since: it {shown}, and passes with {now}{instead}."
    if new.seen not in (Seen.BUG, Seen.UNRUN) and is_the_wanted_error(runs, plan):
        return FIXED, f"Fixed since: it {shown}. With {now} it raises instead: {new.error}."
    if doubt:
        return None, f"It {shown}. With {now} {doubt} {plan.script_file}."
    if new.seen == Seen.BUG:
        cause = new.cause.rstrip(".")
        return REPRODUCES, f"It reproduces with {then}, and still with {now}: {cause}."
    how = "could not be run" if new.seen == Seen.UNRUN else "ends in another way"
    return REPRODUCES, f"It {shown}. With {now} it {how}: {new.cause}."


def _doubt(runs: Comparison, plan: Plan) -> str | None:
    """Why today's run may or may not show a fix, and what to do in the script's file."""
    old, new = runs.old, runs.new
    if new.seen == Seen.UNRUN:
        return None
    is_reworded = old.error and new.error and old.error.pattern != new.error.pattern
    if new.error and (new.seen != Seen.BUG or is_reworded):
        return (
            f"it raises {new.error} instead, which may be the fix or may only come first: "
            "if it is the right answer, catch it in"
        )
    if new.seen == Seen.UNCLEAR and new.row.outcome == Outcome.PASS:
        return f"{new.cause}, and the report does not say whether that is right: add an assert to"
    if plan.script.catches and not (plan.symptom or plan.is_marked) and new.seen == Seen.PASSES:
        return f"{new.cause}, which may come of an exception that it catches: raise that in"
    # The quoted error may only be reworded, or be a proper one that is shown for comparison.
    if plan.script.catches and plan.symptom and not plan.symptom.signals:
        before, after = (run.row.log.partition("Traceback") for run in (old, new))
        differs = before[1] != after[1] or Outputs(plan.report).changes(before[0], after[0])
        if differs and (new.seen == Seen.BUG or re.search(r"(?i)error|exception|fail", after[0])):
            return "it catches an exception too: leave only the wrong step in"
    if new.error and plan.report.asks_for_an_error and not new.stops_at_the_last_step(plan):
        return "it stops there too, but the report asks for an error: leave only the wrong step in"
    if plan.report.has_rivals and new.seen == Seen.BUG and not (plan.symptom or new.error):
        return "it prints the same, perhaps for comparison: give --script N to confirm or replace"
    return None
