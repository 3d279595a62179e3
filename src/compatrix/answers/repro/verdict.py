"""Running a report on its own stack and today's, and saying what that shows."""

import re
from dataclasses import dataclass, replace

from packaging.version import Version

from compatrix.answers.answer import Answer, listed
from compatrix.answers.repro import files
from compatrix.answers.repro.conclusion import Verdict, conclude
from compatrix.answers.repro.experiments import Comparison
from compatrix.answers.repro.lines import shortened
from compatrix.answers.repro.plan import Plan, preview
from compatrix.answers.repro.retries import try_stacks
from compatrix.answers.repro.runs import Run, Seen, is_marked
from compatrix.answers.trials import Trials, stack_text
from compatrix.config.checks import checks_of
from compatrix.config.load import load
from compatrix.errors import InputError
from compatrix.model.case import Header
from compatrix.model.outcome import Outcome


@dataclass(frozen=True)
class _Attempt:
    """One of the report's scripts, run."""

    comparison: Comparison
    answer: Answer

    @property
    def shows_bug(self) -> bool:
        return Seen.BUG in self.comparison.seen

    @property
    def only_prints_the_same(self) -> bool:
        runs = (self.comparison.old, self.comparison.new)
        return all(run.seen == Seen.BUG and run.row.outcome == Outcome.PASS for run in runs)


def judge(trials: Trials, plan: Plan) -> Answer:
    first = _try(trials, plan)
    verdict = first.answer.fields["verdict"]
    # A script that the report shows for comparison prints the same on both stacks, too.
    is_doubtful = verdict == Verdict.REPRODUCES and first.only_prints_the_same
    if first.shows_bug and not is_doubtful:
        return first.answer
    for other in plan.others:
        matrix = load(other.matrix)
        second = _try(trials.of(matrix, checks_of(matrix)), other)
        if not second.shows_bug or second.only_prints_the_same:
            continue
        if not is_doubtful:
            return second.answer
        if second.answer.fields["verdict"] == Verdict.FIXED:
            gap = (
                f"{plan.script_file} prints today what the report shows, and {other.script_file} "
                "no longer does: add an assert to the one that is the bug."
            )
            fields = {**first.answer.fields, "verdict": None, "missing": [gap]}
            return Answer(fields, first.answer.lines, f"No verdict. {gap}", 2)
    return first.answer


def _try(trials: Trials, plan: Plan) -> _Attempt:
    if len(trials.runner.resolver.cells()) > 2 or len(trials.checks) != 1:
        raise InputError(
            f"{plan.matrix} is no longer one script on two stacks; use `run -m {plan.matrix}`"
        )
    plan, comparison = try_stacks(trials, plan)
    _keep_what_was_found(plan, comparison)
    return _Attempt(comparison, _answer(comparison, plan, trials.checks[0].case.header))


def only_definitions(plan: Plan) -> Answer:
    """For a script that would pass without doing anything."""
    gap = f"The script defines things and runs nothing: add the call to {plan.script_file}."
    return Answer({**preview(plan).fields, "missing": [gap]}, plan.notes, f"No verdict. {gap}", 2)


def without_a_script(gap: str) -> Answer:
    """With the fields of any other answer, for a program that reads many reports."""
    empty = ("case", "matrix", "script", "reported", "today", "made_with", "symptom", "verdict")
    fields: dict[str, object] = dict.fromkeys(empty)
    fields |= {"guessed": {}, "ran": False, "missing": [gap]}
    return Answer(fields, [], f"No verdict. {gap}", 2)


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
    conclusion = conclude(comparison, plan, header)
    verdict, sentence = conclusion.verdict, conclusion.sentence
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
        "missing": conclusion.missing,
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
        lines += [f"    {shortened(line, 200)}" for line in run.row.log.splitlines()[-6:]]
    return lines
