"""How the script ended on one stack, held against the symptom."""

import enum
import re
from dataclasses import dataclass

from compatrix.answers.repro.code import Script
from compatrix.answers.repro.lines import shortened
from compatrix.answers.repro.symptoms import Error, Symptom, errors_in
from compatrix.answers.repro.told import without_warnings
from compatrix.answers.trials import Trial, require_steady
from compatrix.model.case import Header
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.system.output import last_line

_COMPLAINT = re.compile(r"(?im)^.*(error|exception|failed).*")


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
        return _last_error(self.row)

    @property
    def crashed(self) -> bool:
        return self.row.outcome == Outcome.CRASH

    @property
    def timed_out(self) -> bool:
        return self.row.outcome == Outcome.TIMEOUT

    @property
    def lacks_something(self) -> bool:
        """Whether it failed for want of a name or a file, which no other release would mend."""
        return bool(self.error and re.match(r"NameError|FileNotFound|NoSuchFile", self.error.kind))

    @property
    def place(self) -> str:
        """The package and the function in which its exception was raised. Files get renamed."""
        frames = re.findall(r'File "(.*)", line \d+, in (.*)', self.row.log)
        if not frames:
            return ""
        path, function = frames[-1]
        package = re.search(r"site-packages.\w+", path)
        return f"{package[0] if package else path}: {function}"

    def lines_of(self, file_name: str) -> set[int]:
        """The lines of that file in its traceback."""
        return set(map(int, re.findall(rf'{re.escape(file_name)}", line (\d+)', self.row.log)))


def observe(trial: Trial, script: Script, header: Header, symptom: Symptom | None) -> Run:
    trial.require_no_fault()
    require_steady(trial.failures)
    row = _deciding(trial)
    cause = row.cause or "it passes"
    if symptom and _only_warns(row, symptom):
        return Run(trial, row, Seen.OTHER, "the reported error is only a warning here")
    if row.outcome == Outcome.BLOCKED and row.log.strip():
        cause = str(_last_error(row) or last_line(row.log))
    if row.outcome != Outcome.PASS:
        return Run(trial, row, _of_failure(trial, row, script, header, symptom), cause)
    if _shows(row, header, symptom):
        return Run(trial, row, Seen.BUG, symptom.text if symptom else last_line(row.log))
    complaint = _COMPLAINT.search(row.log)
    if symptom and script.catches and complaint and complaint[0].strip() not in script.texts:
        # It exits 0 whatever goes wrong, and the message may only have been reworded.
        return Run(trial, row, Seen.OTHER, shortened(complaint[0].strip()))
    return Run(trial, row, Seen.PASSES, cause)


def is_marked(header: Header) -> bool:
    """Whether the header says what the bug looks like."""
    return bool(header.bug_output or header.bug_exit_codes)


def _deciding(trial: Trial) -> Row:
    # A reporter's stack need not satisfy `pip check`.
    environment = [row for row in trial.rows if not row.case and row.stage != "pip-check"]
    own = [row for row in trial.rows if row.case]
    for row in (*environment, *own):
        if row.outcome != Outcome.PASS:
            return row
    return own[0]


def _only_warns(row: Row, symptom: Symptom) -> bool:
    """A setting of the reporter's, such as `-W error`, may have made an error of a warning."""
    if not symptom.pattern or "Warning" in symptom.text:
        return False
    pattern = re.compile(symptom.pattern, re.MULTILINE)
    return bool(pattern.search(row.log)) and not pattern.search(without_warnings(row.log))


def _last_error(row: Row) -> Error | None:
    errors = errors_in(row.log)
    return errors[-1] if errors and row.outcome != Outcome.PASS else None


def _of_failure(
    trial: Trial, row: Row, script: Script, header: Header, symptom: Symptom | None
) -> Seen:
    if row not in trial.failures and row.outcome != Outcome.BLOCKED:
        return Seen.UNRUN
    if _shows(row, header, symptom):
        return Seen.BUG
    error = _last_error(row)
    if row.case is None and error and error.kind == "ModuleNotFoundError":
        # The stack was rebuilt wrongly, and the script never started.
        return Seen.UNRUN
    if symptom or is_marked(header) or row.outcome == Outcome.TIMEOUT:
        return Seen.OTHER
    if row.case and row.outcome == Outcome.FAIL and script.judges_itself:
        return Seen.BUG if error is None or error.kind in script.raises else Seen.OTHER
    return Seen.UNCLEAR


def _shows(row: Row, header: Header, symptom: Symptom | None) -> bool:
    if row.route == "script" and is_marked(header) and row.outcome == Outcome.FAIL:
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
