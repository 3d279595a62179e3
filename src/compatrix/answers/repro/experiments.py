"""Where no known symptom shows, looking in the report for what the script really did."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from compatrix.answers.repro.outputs import Finding, Outputs
from compatrix.answers.repro.plan import Plan
from compatrix.answers.repro.quotes import Quote
from compatrix.answers.repro.runs import Run, Seen, is_marked, observe
from compatrix.answers.repro.symptoms import (
    ANY_CRASH,
    Error,
    Symptom,
    find_crash,
    pattern_for,
    phrases,
)
from compatrix.answers.trials import Trial
from compatrix.model.case import Header

#: The script lacks something of the reporter's, unless the report quotes the very message.
_INCOMPLETE = re.compile(r"(FileNotFound|ModuleNotFound|Import|Name|Syntax|URL)Error|NoSuchFile")
_CRASHES = re.compile(r"(?i)\b(crash\w*|abort\w*|kernel (dies|died))\b")
_RAISES = re.compile(r"(?i)error|exception|\b(raise|throw|reject)")
#: The script no longer fits the package, so it does not get as far as the bug.
_OUTDATED = re.compile(
    r"(?i)(Attribute|Import|ModuleNotFound|Name)Error|version|opset|removed|deprecated|argument"
)
#: Lines around a message, which a healthy run may print too.
_INCIDENTAL = re.compile(r"(?i)^(\s|traceback|during handling|the above)|warn|\binfo\b")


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
    if old.seen == Seen.PASSES:
        return _by_output(comparison, plan) or comparison

    symptom = _quoted_failure(old, plan, sure=_is_sure(plan))
    symptom = symptom or _quoted_failure(new, plan, sure=False)
    if symptom:
        header = replace(header, bug_output=None)
        old, new = (observe(trial, plan.script, header, symptom) for trial in trials)
        return Comparison(old, new, symptom)
    return _by_output(comparison, plan) or comparison


def outputs_of(comparison: Comparison, plan: Plan) -> Outputs:
    versions = [*comparison.old.trial.packages.values(), *comparison.new.trial.packages.values()]
    return Outputs(plan.report.quotes, plan.script.source, versions)


def is_the_wanted_error(comparison: Comparison, plan: Plan) -> bool:
    """Whether the line that crashed raises today, as the report says that it should."""
    old, new = comparison.old, comparison.new
    if not old.crashed or new.error is None or _OUTDATED.search(str(new.error)):
        return False
    if not any(quote.healthy and _RAISES.search(quote.text) for quote in plan.report.quotes):
        return False
    frame = re.compile(rf'{re.escape(plan.script_file.name)}", line (\d+)')
    crashed_in = set(frame.findall(old.row.log))
    return bool(crashed_in) and crashed_in == set(frame.findall(new.row.log))


def _is_sure(plan: Plan) -> bool:
    """Whether the report leaves no doubt of the version of a package that the script imports."""
    return any(name not in plan.stack.guessed for name in plan.stack.imported)


def _quoted_failure(run: Run, plan: Plan, *, sure: bool) -> Symptom | None:
    """This run's failure, if the report tells of it in some way."""
    if run.seen == Seen.PASSES or (run.seen == Seen.UNRUN and not run.error):
        return None
    quotes = [quote for quote in plan.report.quotes if not quote.healthy]
    if run.crashed:
        return _quoted_crash(run, quotes) or _quoted_line(run, quotes, plan)
    if run.error and run.error.message:
        # A name alone will do only where the report has no other error, and the stack is sure.
        return _quoted_error(run.error, quotes, by_name=sure and not plan.symptom)
    return _quoted_line(run, quotes, plan)


def _quoted_crash(run: Run, quotes: Sequence[Quote]) -> Symptom | None:
    named = find_crash(quotes)
    if named:
        return named if re.search(named.signals, run.cause) else None
    if any(_CRASHES.search(quote.text) for quote in quotes):
        return Symptom("a crash", signals=ANY_CRASH)
    return None


def _quoted_error(error: Error, quotes: Sequence[Quote], *, by_name: bool) -> Symptom | None:
    text = " ".join(" ".join(quote.text for quote in quotes).split())
    words = ".{1,300}".join(phrases(error.message))
    found = " " in words and error.message in text
    if not _INCOMPLETE.fullmatch(error.kind):
        found |= len(words.split()) >= 4 and bool(re.search(words, text))
        found |= by_name and bool(re.search(rf"\b{error.kind}\b", text))
    return Symptom(str(error), pattern_for(error)) if found else None


def _quoted_line(run: Run, quotes: Sequence[Quote], plan: Plan) -> Symptom | None:
    """For a failure with no message of its own: a sentence that was printed before it."""
    if plan.symptom:
        return None
    pasted = "\n".join(quote.text for quote in quotes if quote.is_output)
    for line in run.row.log.split("\n"):
        # The script prints its own labels whether or not the bug shows.
        is_message = len(line.split()) >= 4 and line not in plan.script.source
        if is_message and line in pasted and not _INCIDENTAL.search(line):
            return Symptom(line[:300], r"\s+".join(map(re.escape, line.split())))
    return None


def _by_output(comparison: Comparison, plan: Plan) -> Comparison | None:
    """The bug as a wrong value: something that the script prints, and the report quotes."""
    old, new = comparison.old, comparison.new
    if plan.symptom and plan.symptom.certain:
        # What it printed before the reported error proves nothing.
        return None
    outputs = outputs_of(comparison, plan)
    if old.seen == Seen.PASSES:
        new_output = new.row.log if new.seen == Seen.PASSES else None
        finding = outputs.find(old.row.log, new_output, sure=_is_sure(plan))
    elif new.seen == Seen.PASSES:
        finding = outputs.find(new.row.log, None, sure=False)
    else:
        return None
    if finding is None:
        return None
    text = finding.wrong.text[:300]
    if old.seen == Seen.PASSES:
        old = replace(old, seen=Seen.BUG, cause=f"it prints {text}")
    if new.seen == Seen.PASSES:
        new = _today(new, finding)
    return Comparison(old, new, Symptom(text, finding.wrong.pattern))


def _today(run: Run, finding: Finding) -> Run:
    if finding.today is None:
        return replace(run, seen=Seen.UNCLEAR, cause="it prints nothing in that place")
    cause = f"it prints {finding.today.text[:300]}"
    if finding.today == finding.wrong:
        return replace(run, seen=Seen.BUG, cause=cause)
    if finding.mended:
        return replace(run, cause=cause)
    return replace(run, seen=Seen.UNCLEAR, cause=cause)
