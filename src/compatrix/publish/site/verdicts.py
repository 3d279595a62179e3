"""The last verdict that a site published for each check, and how new rows differ from it."""

import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from compatrix.model.keys import RowKey
from compatrix.model.pairs import Meaning
from compatrix.model.row import Row
from compatrix.model.selection import Selection
from compatrix.publish.changes import Group, Report
from compatrix.publish.site.history import Finding, case_name
from compatrix.results.counting import NO_VERDICT
from compatrix.results.diff import KINDS, Change, changes_between
from compatrix.results.rowset import RowSet
from compatrix.results.rowsets import Union

MAX_FINDINGS = 100
MAX_EXAMPLES = 1000


class Verdicts(RowSet):
    """What a new run is compared with: a night of errors must not hide a regression.

    `held` has the last verdict of each check that had none in `rows`.
    """

    def __init__(self, rows: RowSet, held: RowSet) -> None:
        self._rows, self._held = rows, held

    def cell_ids(self) -> list[str]:
        return list(dict.fromkeys(self._rows.cell_ids() + self._held.cell_ids()))

    def rows_in(self, cell: str, *, logs: bool = True) -> list[Row]:
        return list(_by_key(self._rows.rows_in(cell) + self._held.rows_in(cell)).values())

    def narrowed(self, cells: Collection[str], selection: Selection) -> RowSet:
        return Verdicts(self._rows.narrowed(cells, selection), self._held)

    def fingerprints(self) -> Mapping[str, int]:
        found = dict(self._rows.fingerprints())
        for cell in self._held.cell_ids():
            found.pop(cell, None)
        return found

    def news(
        self, latest: RowSet, address_of: Callable[[Row], list[str]]
    ) -> tuple[dict[str, int], list[Finding]]:
        """The number of changed checks of each kind, and the most urgent findings."""
        report = Report(MAX_FINDINGS)
        cases: dict[Group, set[str]] = defaultdict(set)
        examples: dict[Group, list[list[str]]] = defaultdict(list)
        for change in self._unreported(latest):
            group = report.add(change)
            if group:
                cases[group].add(case_name(change.row))
                if group.count <= MAX_EXAMPLES:
                    examples[group].append(address_of(change.row))
        findings = []
        for groups in report.groups.values():
            for group in filter(None, groups.values()):
                findings.append(_finding(group, sorted(cases[group]), examples[group]))
        counts = {kind: report.counts[kind] for kind in KINDS if report.counts[kind]}
        return counts, findings[:MAX_FINDINGS]

    def _unreported(self, latest: RowSet) -> Iterator[Change]:
        """A check that is held was reported as lost when it was."""

        @functools.lru_cache(maxsize=2)
        def held_in(cell: str) -> set[RowKey]:
            return {row.key for row in self._held.rows_in(cell)}

        for change in changes_between(Union([self]), Union([latest])):
            if change.kind is not Meaning.LOST or change.row.key not in held_in(change.row.cell):
                yield change

    def to_hold(self, latest: RowSet, waiting: Collection[str]) -> Iterator[Row]:
        """The verdicts that `latest` lacks. `waiting` are its cells that lack any."""
        # A cell that has left the matrix is forgotten; one whose shard was lost is not.
        earlier = self.narrowed(waiting, Selection())
        for cell in sorted(waiting):
            new = _by_key(latest.rows_in(cell))
            for key, row in _by_key(earlier.rows_in(cell)).items():
                lost = key not in new or new[key].outcome in NO_VERDICT
                if lost and row.outcome not in NO_VERDICT:
                    yield row


def _by_key(rows: Sequence[Row]) -> dict[RowKey, Row]:
    return {row.key: row for row in rows}


def _finding(group: Group, cases: list[str], examples: list[list[str]]) -> Finding:
    before, after = group.first.outcomes
    return Finding(
        kind=group.first.kind,
        before=before,
        after=after,
        cause=group.cause or None,
        known=group.first.row.known,
        moved=group.moved[:MAX_EXAMPLES],
        checks=group.count,
        cells=len(group.cells),
        cases=cases,
        examples=examples,
    )
