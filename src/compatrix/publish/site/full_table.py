"""Every row, as the page loads it when a reader asks for more than the summary.

The table has three numbers for each: its place, its check and how it ended. All else is in files
of `ROWS_PER_FILE` rows in the same order, of which the page loads one when a reader opens a check.
"""

import itertools
import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from msgspec import Raw

from compatrix.model.causes import cause_signature
from compatrix.model.outcome import OUTCOMES, Outcome
from compatrix.model.pairs import Meaning, is_verdict, meaning, outcome_of
from compatrix.model.row import Row
from compatrix.publish.causes import root_of
from compatrix.publish.findings import Check, Finding, Findings, Place
from compatrix.publish.site.commands import cell_flags, check_flags, install_commands
from compatrix.publish.site.folder import Draft
from compatrix.publish.site.sums import device_of
from compatrix.publish.words import check_name
from compatrix.results import codec
from compatrix.results.operators import operator_of, types_of
from compatrix.results.outline import Checks, Outline

ROWS_PER_FILE = 500
MAX_LOG = 100_000
#: What the page shows of a row's kind, besides its check and its outcome.
_TOLD = ("stage", "known", "link", "inputs", "witness", "blocked_by")
_told_of = operator.attrgetter(*_TOLD)


class FullTable:
    def __init__(self, findings: Findings, draft: Draft) -> None:
        self._findings, self._draft = findings, draft
        self._places: list[int] = []
        self._checks: list[int] = []
        self._endings: list[int] = []
        #: How a row ended: its outcome, what that counts as, its part of a finding, and `_TOLD`.
        self._ways: dict[tuple[str, str | None, Finding | None, tuple[Any, ...]], int] = {}
        #: The numbers of the checks of a group of passes, and those of their endings.
        self._groups: dict[Checks, tuple[list[int], list[int]]] = {}
        #: For each row that is in no file yet: its setting, and what is its own, as JSON.
        self._waiting: list[tuple[bytes, bytes]] = []
        self._files: list[str] = []

    def add(self, outline: Outline, entries: Sequence[tuple[Place, Check, Finding | None]]) -> None:
        """The cell that `findings` took last, with what it returned."""
        settings: dict[object, bytes] = {}

        def setting_of(row: Row) -> bytes:
            # Rows that share their packages share all their mappings and lists.
            key = id(row.packages), row.machine, row.gpu, row.execution
            if key not in settings:
                settings[key] = codec.as_json(_setting(row))
            return settings[key]

        for row, (place, check, part) in zip(outline.rows, entries, strict=True):
            self._places.append(place.number)
            self._checks.append(check.number)
            self._endings.append(self._ending(row, part))
            self._waiting.append((setting_of(row), codec.encode_own(_shortened(row))))
        for row, group, own, *_ in outline.passes:
            if group not in self._groups:
                numbers = [check.number for check in self._findings.groups[group]]
                self._groups[group] = numbers, [self._ending(one, None) for one in group.others]
            checks, endings = self._groups[group]
            self._places += [self._findings.place_of(row).number] * len(checks)
            self._checks += checks
            self._endings += endings
            self._waiting += zip(itertools.repeat(setting_of(row)), own)
        self._write(len(self._waiting) - len(self._waiting) % ROWS_PER_FILE)

    def _ending(self, row: Row, part: Finding | None) -> int:
        way = row.outcome, outcome_of(row), part, _told_of(row)
        return self._ways.setdefault(way, len(self._ways))

    def _write(self, count: int) -> None:
        for start in range(0, count, ROWS_PER_FILE):
            rows = self._waiting[start : start + ROWS_PER_FILE]
            settings, texts = zip(*rows, strict=True)
            distinct = {setting: number for number, setting in enumerate(dict.fromkeys(settings))}
            numbers = list(map(distinct.__getitem__, settings))
            columns = [list(map(Raw, distinct)), numbers], Raw(b"[%b]" % b",".join(texts))
            self._files.append(self._draft.add_script("cell", columns, effort=1))
        del self._waiting[:count]

    def data(self, numbers: Mapping[Finding, int]) -> dict[str, object]:
        """`numbers` has the position of each finding and part in their own file."""
        self._write(len(self._waiting))
        endings: list[object] = []
        faults: dict[object, int] = {}
        for outcome, counts_as, part, told in self._ways:
            # Between two versions, causes that differ only in their numbers are one fault.
            words = part and (cause_signature(root_of(min(part.causes))), part.kind.subject)
            fault = faults.setdefault((outcome, words), len(faults))
            about = dict(zip(_TOLD, told, strict=True))
            endings.append([outcome, counts_as, fault, numbers[part] if part else None, about])
        # Columns pack well, and the steps from one check's number to the next are nearly all ones.
        steps = list(map(operator.sub, self._checks, [0, *self._checks]))
        return {
            "checks": list(zip(*map(_described, self._findings.checks.values()), strict=True)),
            "endings": endings,
            "rows": [self._places, steps, self._endings],
            "differences": _differences(),
            "details": self._files,
            "rowsPerFile": ROWS_PER_FILE,
        }


def _described(check: Check) -> tuple[object, ...]:
    case = check.case or ""
    rest = check_name(check.label, check.route).removeprefix(case)
    tested = operator_of(case), types_of(case, check.options)
    return case, rest, check.route, device_of(check), *tested, check_flags(check)


def _setting(row: Row) -> dict[str, object]:
    return {
        "builds": row.builds,
        "otherPackages": row.other_packages,
        "install": install_commands(row),
        "flags": cell_flags(row),
        "itemAlone": row.origin and row.origin.item_alone,
        "execution": row.execution,
        "machine": row.machine,
        "patches": row.patches,
        "relaxed": row.relaxed,
    }


def _shortened(row: Row) -> Row:
    log = row.log
    if len(log) <= MAX_LOG:
        return row
    note = f"\n[{len(log) - MAX_LOG:,} characters left out; rows.parquet has them]\n"
    return replace(row, log=log[: MAX_LOG // 4] + note + log[-3 * MAX_LOG // 4 :])


def _differences() -> dict[str, dict[str, list[str]]]:
    """By the outcome before and after, its section of Compare with the same cause and another.

    An outcome that is missing says nothing of its versions, and is not compared.
    """
    table: dict[str, dict[str, list[str]]] = {}
    for before, after in itertools.product(filter(is_verdict, OUTCOMES), repeat=2):
        sections = [_section(before, after, same_cause) for same_cause in (True, False)]
        table.setdefault(before, {})[after] = sections
    return table


def _section(before: Outcome, after: Outcome, same_cause: bool) -> str:
    found = meaning(before, after, same_cause=same_cause)
    # Results that change with no error have sections of their own.
    if found is Meaning.REGRESSION and after == Outcome.MISMATCH:
        return "silent"
    if found is Meaning.FIX and before == Outcome.MISMATCH:
        return "corrected"
    return found
