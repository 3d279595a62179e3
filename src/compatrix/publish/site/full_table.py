"""Four numbers for each row, which the page loads when a reader asks for more than the summary."""

import json
from array import array
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from compatrix.model.causes import cause_signature
from compatrix.model.keys import CheckKey, case_of
from compatrix.model.pairs import outcome_of
from compatrix.model.row import EXPECTED_OUTVOTED, Row
from compatrix.publish.site.cases import CaseText
from compatrix.publish.site.cells import check_name, device_of, without_label
from compatrix.publish.site.commands import check_command
from compatrix.publish.site.data import OUTCOME_NUMBERS, Json, check_kind, lock
from compatrix.publish.site.differences import differences
from compatrix.publish.site.long_json import COMPACT, Array
from compatrix.publish.site.numbering import JsonNumbering, Numbering
from compatrix.results.operators import dtype_of, operator_of
from compatrix.results.summary import check_order, telling_case, version_order

MAX_CAUSE = 1000

_json = json.JSONEncoder(separators=COMPACT).encode


class _Check(NamedTuple):
    #: How many were seen before it. Its number on the page is known only when all are.
    arrival: int
    #: What the items of one check share, by its number in the order of arrival.
    kind: int
    name: str
    operator: str | None
    dtype: str | None


class FullTable:
    """Takes each cell's rows, in the order of the cells."""

    def __init__(self, cases: Mapping[str, CaseText]) -> None:
        self._cases = cases
        self._checks: dict[CheckKey, _Check] = {}
        self._kinds = Numbering()
        self._locks, self._causes = JsonNumbering(), JsonNumbering()
        self._messages = JsonNumbering()
        self._message_numbers: dict[tuple[object, ...], int] = {}
        self._versions: dict[str, set[str]] = defaultdict(set)
        self._cells: list[array[int]] = []

    def add(self, rows: Sequence[Row]) -> None:
        packed = array("I")
        lock_numbers: dict[tuple[object, ...], int] = {}
        for row in rows:
            key = row.check
            check = self._checks.get(key) or self._add_check(key, row)
            # Rows share their mappings, so most locks are known by the mapping's id.
            its_lock = (id(row.packages), row.execution, *row.lifted)
            if its_lock not in lock_numbers:
                lock_numbers[its_lock] = self._lock_number(row)
            outcome = OUTCOME_NUMBERS[row.outcome]
            packed.extend((check.arrival, outcome, lock_numbers[its_lock], self._message(row)))
        self._cells.append(packed)

    def _add_check(self, key: CheckKey, row: Row) -> _Check:
        name = case_of(row.case)
        kind = {
            **check_kind(row.route, device_of(row), row.maker),
            "cases": [name] if name else [],
            "command": check_command(row, self._cases.get(name)),
        }
        check = self._checks[key] = _Check(
            arrival=len(self._checks),
            kind=self._kinds.number(_json(kind)),
            name=check_name(row),
            operator=operator_of(row.case),
            dtype=dtype_of(row),
        )
        return check

    def _lock_number(self, row: Row) -> int:
        installed = {name: without_label(version) for name, version in row.packages.items()}
        for name, version in installed.items():
            self._versions[name].add(version)
        return self._locks.number(lock(installed, row.lifted, row.execution == "emulated"))

    def _message(self, row: Row) -> int:
        # The samples of one operator that give wrong numbers are one finding.
        subject = telling_case(row) and (operator_of(row.case) or row.case)
        outvoted = EXPECTED_OUTVOTED in row.metrics
        message = (row.outcome, row.cause, row.known, outvoted, subject, outcome_of(row))
        if message not in self._message_numbers:
            # Messages that differ only in their numbers have one cause.
            cause = self._causes.number([row.outcome, cause_signature(row.cause), subject])
            text = (row.cause or "")[:MAX_CAUSE]
            fields = [cause, row.outcome, text, row.known, outvoted, outcome_of(row)]
            self._message_numbers[message] = self._messages.number(fields)
        return self._message_numbers[message]

    def members(self, axes: Mapping[str, Sequence[str]]) -> Json:
        """`axes` has the values of each axis of the cells."""
        kinds_as_they_came, kinds = list(self._kinds), Numbering()
        checks: list[list[object]] = []
        numbers = [0] * len(self._checks)
        for key in sorted(self._checks, key=lambda key: (*check_order(key), key)):
            check = self._checks[key]
            numbers[check.arrival] = len(checks)
            kind = kinds.number(kinds_as_they_came[check.kind])
            checks.append([kind, check.name, check.operator, check.dtype])
        return {
            "checkKinds": Array(kinds),
            "checks": checks,
            "differences": differences(),
            "locks": self._locks.array,
            "messages": self._messages.array,
            "rows": Array(self._rows(numbers)),
            "versions": Array(self._versions_of_each(axes)),
        }

    def _rows(self, check_numbers: Sequence[int]) -> Iterator[str]:
        for packed in self._cells:
            numbers = packed.tolist()
            numbers[::4] = [check_numbers[arrival] for arrival in packed[::4]]
            yield _json(numbers)

    def _versions_of_each(self, axes: Mapping[str, Sequence[str]]) -> Iterator[str]:
        for name in sorted({*self._versions, *axes}):
            # A version that did not solve is in no lock, and can still be asked about.
            versions = self._versions[name].union(axes.get(name, ()))
            yield _json([name, sorted(versions, key=version_order)])
