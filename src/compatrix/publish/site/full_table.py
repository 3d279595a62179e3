"""Three numbers for each row, which the page loads when a reader asks for more than the summary."""

from array import array
from collections.abc import Mapping, Sequence

import msgspec

from compatrix.model.causes import cause_signature
from compatrix.model.keys import CheckKey, case_of
from compatrix.model.pairs import outcome_of
from compatrix.model.row import Row
from compatrix.publish.causes import root_of
from compatrix.publish.findings import Finding
from compatrix.publish.site.cases import CaseText
from compatrix.publish.site.cells import check_name, device_of, without_label
from compatrix.publish.site.commands import check_command
from compatrix.publish.site.data import Json, check_kind, lock
from compatrix.publish.site.differences import differences
from compatrix.publish.site.numbering import Numbering
from compatrix.results.operators import operator_of, types_of


class FullTable:
    """Takes each cell's rows, in the order of the cells."""

    def __init__(self, cases: Mapping[str, CaseText]) -> None:
        self._cases = cases
        self._check_numbers: dict[CheckKey, int] = {}
        self._checks: list[object] = []
        #: What the items of one check share.
        self._kinds = Numbering()
        self._locks = Numbering()
        #: How a row ended: its outcome, what that counts as, and its part of a finding.
        self._endings: dict[tuple[str, str | None, Finding | None], int] = {}
        self._cells: list[msgspec.Raw] = []

    def add(self, rows: Sequence[Row], parts: Sequence[Finding | None]) -> None:
        # A column of steps from one check's number to the next is nearly all ones, and packs well.
        steps, locks, endings = array("i"), array("i"), array("i")
        lock_numbers: dict[tuple[object, ...], int] = {}
        previous = 0
        for row, part in zip(rows, parts, strict=True):
            check = self._check_numbers.get(row.check)
            if check is None:
                check = self._add_check(row)
            steps.append(check - previous)
            previous = check
            # Rows share their mappings, so most locks are known by the mapping's id.
            its_lock = id(row.packages), row.execution
            if its_lock not in lock_numbers:
                installed = {name: without_label(one) for name, one in row.packages.items()}
                packed = lock(installed, row.lifted, row.execution == "emulated")
                lock_numbers[its_lock] = self._locks.number(packed)
            locks.append(lock_numbers[its_lock])
            ending = row.outcome, outcome_of(row), part
            endings.append(self._endings.setdefault(ending, len(self._endings)))
        columns = [steps.tolist(), locks.tolist(), endings.tolist()]
        self._cells.append(msgspec.Raw(msgspec.json.encode(columns)))

    def _add_check(self, row: Row) -> int:
        name = case_of(row.case)
        kind = {
            **check_kind(row.route, device_of(row), row.maker),
            "cases": [name] if name else [],
            "command": check_command(row, self._cases.get(name)),
        }
        title = check_name(row.label, row.route, row.maker)
        types = types_of(row.case, row.options)
        self._check_numbers[row.check] = len(self._checks)
        self._checks.append((self._kinds.number(kind), title, operator_of(row.case), types))
        return len(self._checks) - 1

    def members(self, numbers: Mapping[Finding, int]) -> Json:
        """`numbers` has the position of each finding and part in their own file."""
        endings, faults = [], Numbering()
        for outcome, counts_as, part in self._endings:
            # Between two versions, causes that differ only in their numbers are one fault.
            signature = cause_signature(root_of(min(part.causes))) if part else ""
            fault = faults.number([outcome, signature, part and part.kind.subject])
            endings.append([outcome, counts_as, fault, numbers[part] if part else None])
        return {
            "checkKinds": self._kinds.array,
            "checks": self._checks,
            "differences": differences(),
            "locks": self._locks.array,
            "endings": endings,
            "rows": self._cells,
        }
