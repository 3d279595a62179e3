"""Finding the symptom by running: what the script does on two stacks, looked up in the report."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from compatrix.answers.repro.demands import (
    accepts_an_error,
    demands_an_error,
    is_a_regression,
    says_it_is_wrong,
)
from compatrix.answers.repro.failures import OUTDATED, quoted_failure
from compatrix.answers.repro.lines import shortened
from compatrix.answers.repro.mismatches import find_mismatch
from compatrix.answers.repro.outputs import Finding, Outputs
from compatrix.answers.repro.plan import Plan
from compatrix.answers.repro.runs import Run, Seen, is_marked, observe
from compatrix.answers.repro.symptoms import Symptom, phrases
from compatrix.answers.trials import Trial
from compatrix.model.case import Header
from compatrix.model.outcome import Outcome

_WARNING = re.compile(r"(?m):\d+: (\w*Warning): \s*(.+)")
_NO_ERROR = Symptom("no exception, where the report asks for one", is_quoted=False)


@dataclass(frozen=True)
class Comparison:
    """The script on the reporter's stack and on today's."""

    old: Run
    new: Run
    #: The report's symptom, or the one that these runs found in it.
    symptom: Symptom | None

    @property
    def seen(self) -> tuple[Seen, Seen]:
        return self.old.seen, self.new.seen


def compare(trials: Sequence[Trial], plan: Plan, header: Header) -> Comparison:
    old, new = (observe(trial, plan.script, header, plan.symptom) for trial in trials)
    comparison = Comparison(old, new, plan.symptom)
    told = is_marked(header) and not plan.symptom
    if told or Seen.BUG in comparison.seen:
        return comparison
    if old.seen != Seen.PASSES:
        is_dated = plan.stack.is_sure or "as-of" not in plan.stack.guessed
        symptom = quoted_failure(old, plan, sure=is_dated) or quoted_failure(new, plan, sure=False)
        if symptom:
            header = replace(header, bug_output=None)
            old, new = (observe(trial, plan.script, header, symptom) for trial in trials)
            return Comparison(old, new, symptom)
    if plan.symptom and plan.symptom.certain:
        # What it printed before the reported error proves nothing.
        return comparison
    for experiment in (_by_warning, _by_output, _by_missing_error):
        found = experiment(comparison, plan)
        if found:
            return found
    return comparison


def outputs_of(comparison: Comparison, plan: Plan) -> Outputs:
    versions = [*comparison.old.trial.packages.values(), *comparison.new.trial.packages.values()]
    return Outputs(plan.report.quotes, plan.script.source, versions)


def is_the_wanted_error(comparison: Comparison, plan: Plan) -> bool:
    """Whether the step that went wrong raises today, as the report would have it."""
    old, new, quotes = comparison.old, comparison.new, plan.report.quotes
    if new.error is None or OUTDATED.search(str(new.error)):
        return False
    raised_in = new.lines_of(plan.script_file.name)
    if old.row.outcome == Outcome.PASS or old.timed_out:
        return not raised_in.isdisjoint(plan.last_step) and accepts_an_error(quotes)
    if not raised_in or raised_in != old.lines_of(plan.script_file.name):
        return False
    if old.crashed or old.error is None:
        return accepts_an_error(quotes)
    # One exception for another is a fix only if the report asks for one of that kind.
    return demands_an_error(quotes) and new.error.kind in _wanted_text(plan)


def find_regression(comparison: Comparison, earlier: Run, plan: Plan) -> Symptom | None:
    """A value that came with the reporter's release, and that today's still has or has put back."""
    old, new, quotes = comparison.old, comparison.new, plan.report.quotes
    if {old.seen, new.seen, earlier.seen} != {Seen.PASSES} or not plan.stack.is_sure:
        return None
    if plan.symptom or plan.script.is_random or not says_it_is_wrong(quotes):
        return None
    outputs = outputs_of(comparison, plan)
    since = outputs.changes(old.row.log, earlier.row.log)
    odd = [change.old for change in since if change.is_another_value]
    today = outputs.changes(old.row.log, new.row.log)
    if not today and is_a_regression(quotes):
        wrong = [line for line in odd if re.search(line.pattern, new.row.log, re.MULTILINE)]
    elif any(one.is_another_value for one in outputs.changes(earlier.row.log, new.row.log)):
        return None
    else:
        wrong = [change.old for change in today if change.old in odd and change.is_another_value]
    return Symptom(f"it prints {shortened(wrong[0].text)}", wrong[0].pattern) if wrong else None


def _by_output(comparison: Comparison, plan: Plan) -> Comparison | None:
    """The bug as a wrong value: something that the script prints, and the report quotes."""
    old, new = comparison.old, comparison.new
    outputs = outputs_of(comparison, plan)
    if old.seen == Seen.PASSES:
        new_output = new.row.log if new.seen == Seen.PASSES else None
        finding = outputs.find(old.row.log, new_output, sure=plan.stack.is_sure)
        if finding is None and new_output is not None and not plan.is_edited:
            finding = find_mismatch(plan.report, old.row.log, new_output)
    elif new.seen == Seen.PASSES:
        finding = outputs.find(new.row.log, None, sure=False)
    else:
        return None
    if finding is None or (old.seen != Seen.PASSES and _may_be_the_warning(comparison, plan)):
        return None
    if finding.today == finding.wrong:
        logs = [run.row.log for run in (old, new) if run.seen == Seen.PASSES]
        whole = outputs.with_lines_before(finding.wrong, logs[0])
        if all(re.search(whole.pattern, log, re.MULTILINE) for log in logs):
            finding = replace(finding, wrong=whole, today=whole)
    text = shortened(finding.wrong.text)
    if old.seen == Seen.PASSES:
        old = replace(old, seen=Seen.BUG, cause=f"it prints {text}")
    if new.seen == Seen.PASSES:
        new = _today(new, finding)
    if new.seen == Seen.BUG and _may_be_the_warning(comparison, plan):
        new = replace(new, seen=Seen.UNCLEAR, cause="it prints the same, but warns otherwise")
    return Comparison(old, new, Symptom(text, finding.wrong.pattern, is_quoted=finding.is_quoted))


def _may_be_the_warning(comparison: Comparison, plan: Plan) -> bool:
    """Whether the report speaks of warnings, and today's run gives other ones than theirs did."""
    if "warn" not in plan.report.text.lower():
        return False
    logs = (plan.report.text, comparison.old.row.log, comparison.new.row.log)
    told, before, today = ({kind for kind, _ in _WARNING.findall(log)} for log in logs)
    return bool(told - today) or before != today


def _today(run: Run, finding: Finding) -> Run:
    if finding.today is None:
        return replace(run, seen=Seen.UNCLEAR, cause="it prints nothing in that place")
    cause = f"it prints {shortened(finding.today.text)}"
    if finding.mended:
        return replace(run, cause=cause)
    return replace(
        run, seen=Seen.BUG if finding.today == finding.wrong else Seen.UNCLEAR, cause=cause
    )


def _by_warning(comparison: Comparison, plan: Plan) -> Comparison | None:
    """The bug as a warning. Many a report shows one in passing, so its title must speak of it."""
    old, new = comparison.old, comparison.new
    title = plan.report.title
    if old.seen != Seen.PASSES or not re.search(r"(?i)warn", title):
        return None
    if re.search(r"(?i)\b(no|not|missing|without|should|inconsistent\w*)\b|n't", title):
        return None
    text = " ".join(plan.report.text.split())
    for kind, message in _WARNING.findall(old.row.log):
        # The rest of the message names the operation, in words that change between releases.
        start = " ".join(" ".join(phrases(message)[:1]).split()[:3])
        is_quoted = " " in start and start in text
        if not is_quoted and kind not in title:
            continue
        symptom = Symptom(shortened(f"{kind}: {message}"), rf"{kind}: \s*.*{start}")
        if new.seen == Seen.PASSES and re.search(symptom.pattern, new.row.log):
            new = replace(new, seen=Seen.BUG, cause=symptom.text)
        elif new.seen == Seen.PASSES and f"{kind}: " in new.row.log:
            new = replace(new, seen=Seen.UNCLEAR, cause="it warns in other words")
        return Comparison(replace(old, seen=Seen.BUG, cause=symptom.text), new, symptom)
    return None


def _by_missing_error(comparison: Comparison, plan: Plan) -> Comparison | None:
    """The bug as an exception that should come, and does not."""
    old, new, script = comparison.old, comparison.new, plan.script
    if old.seen != Seen.PASSES or not demands_an_error(plan.report.quotes):
        return None
    if script.catches or script.judges_itself or script.uncalled or script.rest or script.assumed:
        return None
    old = replace(old, seen=Seen.BUG, cause="it raises nothing")
    if new.seen != Seen.PASSES:
        found = Comparison(old, new, _NO_ERROR)
        return found if is_the_wanted_error(found, plan) else None
    # A right value or a warning may have settled it as well as an exception would.
    changed = outputs_of(comparison, plan).changes(old.row.log, new.row.log)
    warns = len(_WARNING.findall(new.row.log)) > len(_WARNING.findall(old.row.log))
    if changed or warns or not plan.stack.is_sure or " or " in _wanted_text(plan):
        return None
    return Comparison(old, replace(new, seen=Seen.BUG, cause=old.cause), _NO_ERROR)


def _wanted_text(plan: Plan) -> str:
    return " ".join(quote.text for quote in plan.report.quotes if quote.healthy)
