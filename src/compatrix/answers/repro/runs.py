"""What a run of a report's script shows on each of two stacks."""

import ast
import enum
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from compatrix.answers.repro.code import read_script
from compatrix.answers.repro.outputs import WARNING, Outputs
from compatrix.answers.repro.plan import Plan
from compatrix.answers.repro.symptoms import Error, Symptom, errors_in
from compatrix.answers.trials import Trial, require_steady
from compatrix.model.case import Header
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.system.files import read_text
from compatrix.system.output import last_line

#: The script lacks something of the reporter's, unless the report quotes the very message.
_INCOMPLETE = re.compile(r"(FileNotFound|ModuleNotFound|Import|Name|Syntax|URL)Error|NoSuchFile")
#: The script does not fit the package, so it does not get as far as the bug.
_OUTDATED = re.compile(
    r"(?i)(Attribute|Import|ModuleNotFound|Name)Error|version|opset|removed|deprecated"
    r"|(keyword|positional|required|incompatible \w+) argument"
)


class Seen(enum.StrEnum):
    BUG = "bug"
    #: The script ran to its end, and the bug was not seen.
    PASSES = "passes"
    #: It went wrong, but not as reported.
    OTHER = "other"
    #: It failed, and nothing says whether that is the bug or its fix.
    UNCLEAR = "unclear"
    UNRUN = "unrun"


@dataclass(frozen=True)
class Run:
    """The script on one stack."""

    trial: Trial
    #: The script's own row, or the environment's if that kept it from starting.
    row: Row
    seen: Seen
    cause: str

    @property
    def error(self) -> Error | None:
        errors = errors_in(self.row.log)
        if errors and self.row.outcome not in (Outcome.PASS, Outcome.CRASH):
            return errors[-1]
        return None

    @property
    def warnings(self) -> set[str]:
        return set(WARNING.findall(self.row.log))

    def stops_at_the_last_step(self, plan: Plan) -> bool:
        """Whether its traceback has the script's last statement, other than one that prints."""
        numbers = re.findall(rf'{re.escape(plan.script_file.name)}", line (\d+)', self.row.log)
        written = read_script(read_text(plan.script_file))
        for node in reversed(written.tree.body if written else []):
            if not re.fullmatch(r"(print|sys\.displayhook)\([^()]*\)", ast.unparse(node)):
                return any(int(number) >= node.lineno for number in numbers)
        return False


@dataclass(frozen=True)
class Comparison:
    """The script on the reporter's stack and on today's."""

    old: Run
    new: Run
    #: The report's symptom, or the one that these runs found in it.
    symptom: Symptom | None
    #: Says so, where an earlier stack stands in for today's.
    caveat: str = ""

    @property
    def seen(self) -> tuple[Seen, Seen]:
        return self.old.seen, self.new.seen


def compare(trials: Sequence[Trial], plan: Plan, header: Header) -> Comparison:
    old, new = (_observe(trial, plan, header, plan.symptom) for trial in trials)
    comparison = Comparison(old, new, plan.symptom)
    if Seen.BUG in comparison.seen or (plan.is_marked and not plan.symptom):
        return comparison
    if old.seen != Seen.PASSES:
        symptom = _reported_failure(old, plan)
        if symptom is None:
            return comparison
        header = replace(header, bug_output=None)
        old, new = (_observe(trial, plan, header, symptom) for trial in trials)
        return Comparison(old, new, symptom)
    if plan.symptom and plan.symptom.certain:
        # What it printed before the reported error proves nothing.
        return comparison
    return _by_output(comparison, plan) or comparison


def _reported_failure(run: Run, plan: Plan) -> Symptom | None:
    """This run's exception, if its message or else its name is anywhere in the report."""
    seen, error = " ".join(plan.report.seen.split()), run.error
    if error is None:
        return None
    is_quoted = " " in error.message and " ".join(error.message.split()) in seen
    if not _INCOMPLETE.fullmatch(error.kind):
        is_quoted = is_quoted or bool(re.search(error.pattern, seen))
        # A guessed version or a guessed name is apt to fail in the script's own line.
        is_genuine = "site-packages" in run.row.log or plan.stack.is_sure
        is_named = bool(re.search(rf"\b{error.kind}\b", seen)) and not plan.symptom
        is_quoted = is_quoted or (is_named and is_genuine)
    return Symptom(str(error), error.pattern) if is_quoted else None


def _by_output(comparison: Comparison, plan: Plan) -> Comparison | None:
    """The bug as a wrong value: something that the script prints, and the report shows."""
    old, new = comparison.old, comparison.new
    today = new.row.log if new.seen == Seen.PASSES else old.row.log
    finding = Outputs(plan.report).find(old.row.log, today, sure=plan.stack.is_sure)
    if finding is None:
        return None
    text = finding.wrong.text[:300]
    old = replace(old, seen=Seen.BUG, cause=f"it prints {text or 'less'}")
    if new.seen == Seen.PASSES:
        new = replace(new, cause=f"it prints {finding.today.text[:300] or 'less'}")
        if finding.today != finding.wrong:
            new = replace(new, seen=Seen.PASSES if finding.mended else Seen.UNCLEAR)
        elif "warn" in plan.report.text.lower() and old.warnings != new.warnings:
            new = replace(new, seen=Seen.UNCLEAR, cause="it prints the same, but warns otherwise")
        else:
            new = replace(new, seen=Seen.BUG)
    return Comparison(old, new, Symptom(text, finding.wrong.pattern))


def is_the_wanted_error(comparison: Comparison, plan: Plan) -> bool:
    """Whether the step that went wrong raises today, as the report would have it."""
    old, new = comparison.old, comparison.new
    if new.error is None or _OUTDATED.search(str(new.error)) or not plan.report.asks_for_an_error:
        return False
    # One exception for another is a fix only if the report asks for one of that kind.
    if old.error and (old.error.kind == new.error.kind or new.error.kind not in plan.report.wanted):
        return False
    return new.stops_at_the_last_step(plan)


def _observe(trial: Trial, plan: Plan, header: Header, symptom: Symptom | None) -> Run:
    trial.require_no_fault()
    require_steady(trial.failures)
    # A reporter's stack need not satisfy `pip check`.
    broken = [row for row in trial.rows if not row.case and row.stage != "pip-check"]
    rows = [row for row in broken if row.outcome != Outcome.PASS]
    row = [*rows, *trial.by_subject.values()][0]
    run = Run(trial, row, Seen.UNCLEAR, row.cause or "it passes")
    if row.outcome == Outcome.BLOCKED and row.log.strip():
        run = replace(run, cause=str(run.error or last_line(row.log)))
    if row.outcome not in (Outcome.PASS, Outcome.BLOCKED) and row not in trial.failures:
        return replace(run, seen=Seen.UNRUN)
    if symptom and symptom.pattern:
        # A setting of the reporter's, such as `-W error`, may have made an error of a warning.
        pattern = re.compile(symptom.pattern, re.MULTILINE)
        if pattern.search(row.log) and not pattern.search(WARNING.sub("", row.log)):
            return Run(trial, row, Seen.OTHER, "the reported error is only a warning here")
    if _shows(row, header, symptom):
        return Run(trial, row, Seen.BUG, run.cause if row.cause else last_line(row.log))
    if row.outcome == Outcome.PASS:
        return replace(run, seen=Seen.PASSES)
    if row.case is None and "ModuleNotFoundError" in str(run.error):
        # The stack was rebuilt wrongly, and the script never started.
        return replace(run, seen=Seen.UNRUN)
    if symptom or plan.is_marked or row.outcome == Outcome.TIMEOUT:
        return replace(run, seen=Seen.OTHER)
    # A script that catches may exit 0 on the bug, and 1 where all is well.
    judges = plan.script.judges_itself and (header.ok_exit_codes or not plan.script.catches)
    is_own = not run.error or run.error.kind in ("AssertionError", *plan.script.calls)
    if row.case and row.outcome == Outcome.FAIL and judges and is_own:
        return replace(run, seen=Seen.BUG)
    return run


def _shows(row: Row, header: Header, symptom: Symptom | None) -> bool:
    is_marked = header.bug_output or header.bug_exit_codes
    if row.route == "script" and row.outcome == Outcome.FAIL and is_marked:
        # The runner has matched the header, against all of the output and not only what it kept.
        return True
    if row.case and header.bug_exit_codes:
        return False
    if symptom and symptom.hangs:
        return row.outcome == Outcome.TIMEOUT
    if symptom and symptom.signals:
        return row.outcome == Outcome.CRASH and bool(re.search(symptom.signals, row.cause or ""))
    # The import that broke, or the last words before a crash, may be what was reported.
    pattern = header.bug_output or (symptom.pattern if symptom else "")
    return bool(pattern and re.search(pattern, row.log, re.MULTILINE))
