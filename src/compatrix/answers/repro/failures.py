"""Looking in a report for the way in which its script failed."""

import re
from collections.abc import Sequence

from compatrix.answers.repro.demands import says_it_raises
from compatrix.answers.repro.lines import shortened
from compatrix.answers.repro.plan import Plan
from compatrix.answers.repro.quotes import Quote
from compatrix.answers.repro.runs import Run, Seen
from compatrix.answers.repro.symptoms import (
    ANY_CRASH,
    Error,
    Symptom,
    find_crash,
    pattern_for,
    phrases,
)

#: The script lacks something of the reporter's, unless the report quotes the very message.
_INCOMPLETE = re.compile(r"(FileNotFound|ModuleNotFound|Import|Name|Syntax|URL)Error|NoSuchFile")
#: The script does not fit the package, so it does not get as far as the bug.
OUTDATED = re.compile(
    r"(?i)(Attribute|Import|ModuleNotFound|Name)Error|version|opset|removed|deprecated"
    r"|(keyword|positional|required|incompatible \w+) argument"
)
_CRASHES = re.compile(r"(?i)\b(crash\w*|abort\w*|kernel (dies|died))\b")
#: Lines around a message, which a healthy run may print too.
_INCIDENTAL = re.compile(r"(?i)^(\s|traceback|during handling|the above)|warn|\binfo\b")


def quoted_failure(run: Run, plan: Plan, *, sure: bool) -> Symptom | None:
    """This run's failure, if the report tells of it in some way.

    `sure` says that the stack is the reporter's, or the one of their day.
    """
    if run.seen == Seen.PASSES or (run.seen == Seen.UNRUN and not run.error):
        return None
    quotes = [quote for quote in plan.report.quotes if not quote.healthy]
    if run.crashed:
        return _quoted_crash(run, quotes) or _quoted_line(run, quotes, plan)
    if run.error is None:
        return _quoted_line(run, quotes, plan)
    # Less than the message will do only where the report quotes no other error.
    is_told = sure and not plan.symptom and _is_told(run, run.error, quotes, plan)
    is_quoted = _is_quoted(run.error, quotes)
    if is_told or is_quoted:
        return Symptom(str(run.error), pattern_for(run.error), is_quoted=is_quoted)
    return None if run.error.message else _quoted_line(run, quotes, plan)


def _quoted_crash(run: Run, quotes: Sequence[Quote]) -> Symptom | None:
    named = find_crash(quotes)
    if named:
        return named if re.search(named.signals, run.cause) else None
    if any(_CRASHES.search(quote.text) for quote in quotes):
        return Symptom("a crash", signals=ANY_CRASH)
    return None


def _is_quoted(error: Error, quotes: Sequence[Quote]) -> bool:
    text = " ".join(" ".join(quote.text for quote in quotes).split())
    words = ".{1,300}".join(phrases(error.message))
    if " " in words and error.message in text:
        return True
    if _INCOMPLETE.fullmatch(error.kind):
        return False
    return len(words.split()) >= 4 and bool(re.search(words, text))


def _is_told(run: Run, error: Error, quotes: Sequence[Quote], plan: Plan) -> bool:
    """Whether the report names this exception, or says that there is one and names none."""
    if _INCOMPLETE.fullmatch(error.kind):
        return False
    # A guessed version or a guessed name is apt to fail in the script's own line.
    is_in_package = "site-packages" in run.place
    named = set(re.findall(r"\b[A-Z]\w+Error\b", " ".join(quote.text for quote in quotes)))
    if any(re.search(rf"\b{error.kind}\b", quote.text) for quote in quotes):
        return is_in_package or (plan.stack.is_sure and not plan.script.assumed)
    if named or plan.script.assumed or OUTDATED.search(str(error)):
        return False
    return is_in_package and says_it_raises(quotes)


def _quoted_line(run: Run, quotes: Sequence[Quote], plan: Plan) -> Symptom | None:
    """For a failure with no message of its own: a sentence that was printed before it."""
    if plan.symptom:
        return None
    pasted = "\n".join(quote.text for quote in quotes if quote.is_output)
    for line in run.row.log.split("\n"):
        # The script prints its own labels whether or not the bug shows.
        is_message = len(line.split()) >= 4 and line not in plan.script.source
        if is_message and line in pasted and not _INCIDENTAL.search(line):
            return Symptom(shortened(line), r"\s+".join(map(re.escape, line.split())))
    return None
