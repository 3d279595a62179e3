"""Running a report on its own stack and today's."""

import re
from typing import Literal

from compatrix.answers.answer import Answer, listed
from compatrix.answers.repro.plan import Plan, preview
from compatrix.answers.trials import Trial, Trials, require_same, require_steady, stack_text
from compatrix.errors import InputError
from compatrix.model.case import Header
from compatrix.model.row import Row

#: `other` is a failure, but not the one reported. An `unclear` one may be the bug, or its fix.
Seen = Literal["bug", "passes", "other", "unclear", "unrun"]

# These say that the script lacks something of the reporter's, unless the report is about them.
_INCOMPLETE = re.compile(
    r"(FileNotFound|ModuleNotFound|Name|Syntax|URL)Error|NoSuchFile|No such file"
    r"|File doesn't exist"
)


def judge(trials: Trials, plan: Plan) -> Answer:
    cells = trials.runner.cells()
    if len(cells) > 2 or not trials.checks:
        raise InputError(f"{plan.matrix} has grown past two cells; use `run -m {plan.matrix}`")
    ran = trials.run_all([cells[0]]) + trials.run_all([cells[-1]])
    header = trials.checks[0].case.header
    marked = _is_marked(header)
    seen = [_seen(trial, plan, header) for trial in ran]
    if "bug" in seen and "passes" in seen:
        for first, second in zip(ran, trials.run_all(cells, anew=True), strict=True):
            require_same(_seen(first, plan, header), _seen(second, plan, header), first, second)
    old, new = (stack_text(trial) for trial in ran)
    causes = [_cause(trial) for trial in ran]
    can_tell = plan.symptom or marked or plan.script.judges_itself
    verdict: str | None = "reproduces"
    if seen == ["bug", "passes"]:
        verdict = "fixed since"
        sentence = f"Fixed since: it reproduces with {old} ({causes[0]}), and passes with {new}."
    elif seen == ["bug", "bug"]:
        sentence = f"It reproduces with {old}, and still with {new}: {causes[1]}."
    elif seen[0] == "bug":
        how = "ends in another way" if seen[1] == "other" else "could not be run"
        sentence = f"It reproduces with {old} ({causes[0]}). With {new} it {how}: {causes[1]}."
    elif seen[1] == "bug" and (plan.symptom or marked):
        sentence = f"It reproduces with {new} ({causes[1]}), but not with {old} ({causes[0]})."
    elif seen[0] == "unrun":
        verdict, sentence = None, f"No verdict: the reporter's stack could not be run: {causes[0]}."
    elif seen[0] == "unclear":
        verdict = None
        sentence = (
            f"No verdict: with {old} the script fails ({causes[0]}), but the report does not "
            "quote its error. If this is the bug, give --bug-output."
        )
    elif seen[0] == "other":
        verdict = "cannot reproduce"
        sentence = f"Cannot reproduce: with {old} the script ends in another way: {causes[0]}."
    elif can_tell:
        verdict = "cannot reproduce"
        sentence = f"Cannot reproduce: the script passes with {old}"
        sentence += f" and with {new}." if seen[1] == "passes" else f". With {new}: {causes[1]}."
    else:
        verdict = None
        sentence = (
            f"No verdict: the script runs to its end with {old}, but it checks nothing and the "
            "report quotes no error. Give --bug-output, or add an assert to the case."
        )
    lines = [*plan.notes]
    for title, trial, word, cause in zip(("reported", "today"), ran, seen, causes, strict=True):
        lines.append(
            f"{title:8}  {word:7}  {stack_text(trial)}" + (f": {cause}" * (word != "passes"))
        )
        output = [line for row in trial.rows if row.case for line in row.log.splitlines()]
        lines += [f"    {line[:200]}" for line in output[-6:] if verdict is None]
    if "bug" in seen and not (plan.symptom or marked):
        lines.append("The report quotes no error, so any failure of the script counts as the bug.")
    if guessed := list(plan.stack.guessed):
        sentence += f" Guessed: {listed('the date' if n == 'as-of' else n for n in guessed)}."
    results = {
        title: {"cell": trial.cell.id, "seen": word, "cause": cause, "packages": trial.packages}
        for title, trial, word, cause in zip(("reported", "today"), ran, seen, causes, strict=True)
    }
    fields = {**preview(plan).fields, "ran": True, "verdict": verdict, "results": results}
    return Answer(fields, lines, sentence, 0 if verdict else 2)


def _deciding(trial: Trial) -> Row:
    broken = [row for row in trial.rows if not row.case and row.outcome != "pass"]
    broken = [row for row in broken if row.stage != "pip-check"]
    unwell = [row for row in trial.rows if row.case and row.outcome != "pass"]
    return (*broken, *unwell, *trial.by_subject.values())[0]


def _cause(trial: Trial) -> str:
    return (_deciding(trial).cause or "it passes").rpartition("healthy run does: ")[2]


def _is_marked(header: Header) -> bool:
    return bool(header.bug_output or header.bug_exit_codes)


def _seen(trial: Trial, plan: Plan, header: Header) -> Seen:
    trial.require_no_fault()
    require_steady(trial.failures)
    row, symptom = _deciding(trial), plan.symptom
    if row.outcome == "pass":
        return "passes"
    if row not in trial.failures:
        return "other" if row.outcome == "blocked" else "unrun"
    cause = row.cause or ""
    # A stack that lacks a module was rebuilt wrongly, and the script never started.
    other: Seen = "unrun" if row.case is None and "ModuleNotFoundError" in cause else "other"
    if symptom and symptom.pattern is None:
        killed = row.outcome == "crash" and any(name in cause for name in symptom.signals)
        return "bug" if killed else other
    if row.case is None:
        # The import that broke may be the very thing that was reported.
        if header.bug_output:
            return "bug" if re.search(header.bug_output, row.log, re.MULTILINE) else other
        return other if _is_marked(header) or plan.script.judges_itself else "unclear"
    if symptom:
        return "bug" if row.outcome == "fail" else "other"
    if _INCOMPLETE.search(cause) or row.outcome == "timeout":
        return "other"
    return "bug" if _is_marked(header) or plan.script.judges_itself else "unclear"
