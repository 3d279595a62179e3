"""When two failures are one fault."""

import difflib
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from compatrix.answers.trials import name_of
from compatrix.model.causes import cause_signature
from compatrix.model.keys import LINK, CheckKey
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row

#: What compatrix puts before an error, by the way in which it came upon it.
_PREFIX = re.compile(r"^(failed \d+ of \d+ runs: |import \S+: |exit status \d+: |E +)+")
#: What differs between Pythons, or between two installations of one release.
_INCIDENTAL = re.compile(
    r"\.? Did you mean.*| \((unknown location|[$/][^)]*)\)|^(\w+\.)+(?=\w+: )|(\w+\.)+(?=\w+\(\))"
)
#: The ways of saying that a module has lost a name.
_MISSING_NAME = (
    re.compile(r"cannot import name '(?P<name>\w+)' from '(?P<module>[\w.]+)'"),
    re.compile(r"module '(?P<module>[\w.]+)' has no attribute '(?P<name>\w+)'"),
    re.compile(r"No module named '(?P<module>[\w.]+)\.(?P<name>\w+)'"),
    re.compile(r"`(?P<module>[\w.]+)\.(?P<name>\w+)` was removed"),
)
_ALIASES = {"np": "numpy"}
#: These messages read alike whatever caused them, so only their test tells them apart.
_MUTE = re.compile(r"assert\b|AssertionError|Failed: |exit status|\w+$")
_MUTE_OUTCOMES = (Outcome.MISMATCH, Outcome.TIMEOUT, Outcome.CRASH)
_QUOTED = re.compile(r"""['"`]([^'"`\s]+)['"`]""")
#: The share of its words that an error keeps when a release rewords it.
_ALIKE = 0.6


@dataclass(eq=False)
class Fault:
    """One error, wherever it shows in one run."""

    #: Each with its cause and its log. One row can stop many checks, as a failed import does.
    rows: list[Row] = field(default_factory=list)
    #: The checks and tests that fail or cannot run because of it. A search narrows to these.
    checks: list[CheckKey] = field(default_factory=list)

    @property
    def cause(self) -> str:
        return self.rows[0].cause or str(self.rows[0].outcome)

    @property
    def text(self) -> str:
        first = self.rows[0]
        more = ""
        if len(self.rows) > 1:
            more = f" (and {len(self.rows) - 1} more)"
        outcome = "" if first.failed and first.outcome != Outcome.FLAKY else f"{first.outcome}: "
        return f"{name_of(first)}{more}: {outcome}{self.cause}"


def same_fault(one: Row, other: Row) -> bool:
    """Whether two failures are one error, though their words may differ."""
    if one.route == other.route == LINK and one.failed and other.failed:
        return not one.metrics.keys().isdisjoint(other.metrics)
    if _identity(one) == _identity(other):
        return True
    return one.check == other.check and _is_reworded(_wording(one.cause), _wording(other.cause))


def grouped(failures: Iterable[tuple[Row, CheckKey | None]]) -> list[Fault]:
    """The faults of one run, from each failing row with a check that it stops."""
    faults: dict[tuple[str, str], Fault] = {}
    fault_of: dict[CheckKey, Fault] = {}
    for row, check in failures:
        if row.check not in fault_of:
            fault_of[row.check] = faults.setdefault(_identity(row), Fault())
            fault_of[row.check].rows.append(row)
        if check:
            fault_of[row.check].checks.append(check)
    for fault in faults.values():
        if not fault.checks:
            fault.checks = [row.check for row in fault.rows]
    return list(faults.values())


def recurring(faults: Iterable[Fault], elsewhere: Iterable[Fault]) -> list[Fault]:
    """Those of `faults` that are also among those of another run."""
    # Only rows with one identity or one check can be the same, so no others are compared.
    index: dict[object, Row] = {}
    for fault in elsewhere:
        for row in fault.rows:
            index[_identity(row)] = index[row.check] = row
    found = []
    for fault in faults:
        for row in fault.rows:
            other = index.get(_identity(row)) or index.get(row.check)
            if other and same_fault(row, other):
                found.append(fault)
                break
    return found


def missing_name(cause: str) -> str:
    """What it says that a module has lost, as in `numpy.float_`. Empty for any other error."""
    missing = re.fullmatch(r"'([\w.]+)' is missing", _wording(cause))
    return missing[1] if missing else ""


def bare(cause: str) -> str:
    """Without the words for how compatrix came upon it."""
    return _PREFIX.sub("", cause)


def _identity(row: Row) -> tuple[str, str]:
    """Its error; and its test, without parameters, where the error alone says too little."""
    wording = _wording(row.cause)
    if row.outcome in _MUTE_OUTCOMES or _MUTE.match(wording):
        return wording, (row.case or "").partition("[")[0]
    return wording, ""


@functools.lru_cache(maxsize=4096)
def _wording(cause: str | None) -> str:
    text = _INCIDENTAL.sub("", _PREFIX.sub("", cause or ""))
    for pattern in _MISSING_NAME:
        match = pattern.search(text)
        if match:
            module = _ALIASES.get(match["module"], match["module"])
            return f"'{module}.{match['name']}' is missing"
    return cause_signature(text)


def _is_reworded(one: str, other: str) -> bool:
    """The same type of error, about the same names, in mostly the same words."""
    if one.partition(":")[0] != other.partition(":")[0]:
        return False
    names, other_names = set(_QUOTED.findall(one)), set(_QUOTED.findall(other))
    if not (names <= other_names or other_names <= names):
        return False
    words, other_words = re.findall(r"\w+", one)[1:], re.findall(r"\w+", other)[1:]
    return difflib.SequenceMatcher(None, words, other_words).ratio() >= _ALIKE
