"""What someone might paste into the search box, and the findings that it shows."""

import builtins
import functools
import re
from collections import Counter, defaultdict
from collections.abc import Mapping

from compatrix.model.causes import cause_signature
from compatrix.model.outcome import FAILURES, Outcome
from compatrix.model.row import Row
from compatrix.publish.causes import pieces_of, root_of, words_in
from compatrix.publish.findings import Finding

MAX_LINE = 300
#: Of each end of a log: a warning that explains a crash is at the start, and the error at the end.
LINES_KEPT = 15
#: The logs of one finding are much alike, so only its first are read.
LOGS_READ = 20
#: An exception that starts the logs of more findings than this tells none of them apart.
MAX_SHARED = 5
_LOG_END = 2000
_MAX_OTHER_ERRORS = 200

SEARCHED = (*FAILURES, Outcome.CONFLICT, Outcome.UNAVAILABLE)
# A traceback indents its frames and its source lines, and no message. pytest marks one with `E`.
_MESSAGE = re.compile(r"^(?:E +)?(\S.*)", re.MULTILINE)
#: Python says these of any bug, so they are no sign of one.
_COMMONPLACE = re.compile(
    r"\w+ index out of range|.*division by zero"
    r"|'(NoneType|tuple|list|dict|set|str|bytes|int|float|bool)' object (is not \w+|has no .*)"
    r"|(too many|not enough) values to unpack.*|(\w+: )?assert \w+\(?"
)
#: uv's own words for a conflict, which its row's cause retells.
_CLASH = re.compile(r"\S+ depends on \S+ and you require [^\s,]+")
#: A cause joins NumPy's warning to the error that follows it. People see either.
_JOINT = re.compile(r": (?=A module that was compiled)")


class Wordings:
    """Takes each row that did not pass, with the part of a finding that it is in."""

    def __init__(self) -> None:
        self._read: Counter[Finding] = Counter()
        self._lines: dict[str, tuple[str, dict[Finding, None]]] = {}
        #: The roots of Python's own exceptions in its first log. A library's may be a wrapper.
        self._raised: dict[Finding, list[str]] = {}
        #: Both ends of its first log, on one line.
        self._logs: dict[Finding, str] = {}
        self._starts: dict[str, int] = defaultdict(int)

    def add(self, row: Row, part: Finding) -> None:
        if row.outcome not in SEARCHED or self._read[part] >= LOGS_READ:
            return
        self._read[part] += 1
        messages = _MESSAGE.findall(row.log)
        for message in dict.fromkeys(messages[:LINES_KEPT] + messages[-LINES_KEPT:]):
            line = message[:MAX_LINE].rstrip()
            self._lines.setdefault(cause_signature(line), (line, {}))[1][part] = None
        if part not in self._raised:
            self._raised[part] = [root_of(line) for line in messages if _is_builtin(line)]
            self._logs[part] = " ".join(f"{row.log[:_LOG_END]} {row.log[-_LOG_END:]}".split())
            for root in self._raised[part][:1]:
                self._starts[root] += 1

    def signs(self, part: Finding) -> list[list[str]]:
        """Each is the pieces of an error that, all found in a paste, show it to be this one."""
        if part.kind.outcome not in SEARCHED or part.kind.subject or part.kind.follows:
            return []
        root, log = root_of(min(part.causes)), self._logs.get(part, "")
        roots = [root, *_JOINT.split(root)]
        if part.kind.outcome == Outcome.CONFLICT:
            roots += _CLASH.findall(log)[:1]
        # What tells of one finding tells of every other whose log has it, if only as a warning.
        roots += [other for other in self._other_errors if other in log]
        roots += self._first_error(part)
        return [pieces_of(one) for one in dict.fromkeys(roots) if _is_telling(one)]

    def _first_error(self, part: Finding) -> list[str]:
        """The cause may be a later exception, or the same one cut short."""
        root = root_of(min(part.causes))
        for first in self._raised.get(part, [])[:1]:
            if first[:30] not in root and root[:30] not in first:
                return [first] if self._starts[first] <= MAX_SHARED else []
        return []

    @functools.cached_property
    def _other_errors(self) -> list[str]:
        errors = {error: None for part in self._raised for error in self._first_error(part)}
        return list(errors)[:_MAX_OTHER_ERRORS]

    def hints(self, part: Finding) -> list[str]:
        """Its other exceptions. Of two findings with one sign, they tell which fits better."""
        return [root[:MAX_LINE] for root in self._raised.get(part, [])[:LINES_KEPT]]

    def lines(self, numbers: Mapping[Finding, int]) -> list[object]:
        return [[line, [numbers[part] for part in parts]] for line, parts in self._lines.values()]


def _is_builtin(line: str) -> bool:
    name, colon, _ = line.partition(": ")
    return bool(colon) and name.endswith("Error") and hasattr(builtins, name)


def _is_telling(root: str) -> bool:
    """A bare exception or signal ends too many tracebacks."""
    is_bare = words_in(root) < 2 and " " not in root
    return not (is_bare or "killed by SIG" in root or _COMMONPLACE.fullmatch(root))
