"""The last verdict that a site published for each check, and how new rows differ from it."""

import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from compatrix.model.keys import RowKey, case_of
from compatrix.model.pairs import Meaning, has_verdict, meaning_of_rows
from compatrix.model.row import Row
from compatrix.publish.changes import Group, Report
from compatrix.publish.findings import as_of_today
from compatrix.publish.site.history import Finding
from compatrix.results.diff import KINDS, Change, changes_between, replaced_cells
from compatrix.results.rowset import RowSet
from compatrix.results.staleness import Staleness

MAX_FINDINGS = 100
MAX_EXAMPLES = 1000


class Today(RowSet):
    """Published rows `as_of_today`. `cells` are those that still have rows then."""

    def __init__(self, rows: RowSet, cells: Collection[str]) -> None:
        self._rows, self._cells = rows, cells

    def cell_ids(self) -> list[str]:
        return sorted(set(self._rows.cell_ids()).intersection(self._cells))

    def rows_of(self, cells: Sequence[str], *, logs: bool = True) -> Iterator[list[Row]]:
        return map(as_of_today, self._rows.rows_of(cells, logs=logs))


class Verdicts(RowSet):
    """A night of errors must not hide a regression. So `held` has the last verdict of each check
    that has none in `rows`, be it that its whole cell was absent.
    """

    def __init__(self, rows: RowSet, held: RowSet) -> None:
        self._rows, self._held = rows, held

    def cell_ids(self) -> list[str]:
        return self._rows.cell_ids()

    def absent_ids(self) -> Collection[str]:
        return set(self._held.cell_ids()).difference(self.cell_ids())

    def rows_of(self, cells: Sequence[str], *, logs: bool = True) -> Iterator[list[Row]]:
        published = self._rows.rows_of(cells, logs=logs)
        for rows, held in zip(published, self._held.rows_of(cells, logs=logs), strict=True):
            if held:
                by_key = {row.key: row for row in rows + held}
                rows = [by_key[key] for key in sorted(by_key)]
            yield rows

    @functools.cached_property
    def _held_keys(self) -> set[RowKey]:
        return {row.key for row in self._held.rows()}

    def changes(
        self, latest: RowSet, find_staleness: Callable[[], Staleness] | None = None
    ) -> Iterator[Change]:
        """A check that is held was reported as lost when it was, and so was what stopped it."""
        for change in changes_between(self, latest, find_staleness):
            if change.stops and all(row.key in self._held_keys for row in change.stops):
                change = replace(change, kind=meaning_of_rows(change.before, change.after))
            if change.kind is Meaning.LOST and change.row.key in self._held_keys:
                continue
            if change.kind is not Meaning.SAME:
                yield change

    def news(
        self, latest: RowSet, address_of: Callable[[Row], list[str]]
    ) -> tuple[dict[str, int], list[Finding]]:
        """The number of changed checks of each kind, and the most urgent findings."""
        report = Report(MAX_FINDINGS)
        cases: dict[Group, set[str]] = defaultdict(set)
        examples: dict[Group, list[list[str]]] = defaultdict(list)
        for change in self.changes(latest):
            group = report.add(change)
            if group:
                cases[group].add(case_of(change.row.case) or change.row.route)
                if group.count <= MAX_EXAMPLES:
                    examples[group].append(address_of(change.row))
        findings = []
        for groups in report.groups.values():
            for group in filter(None, groups.values()):
                findings.append(_finding(group, sorted(cases[group]), examples[group]))
        counts = {kind: report.counts[kind] for kind in KINDS if report.counts[kind]}
        return counts, findings[:MAX_FINDINGS]

    def to_hold(self, latest: RowSet, waiting: Collection[str]) -> Iterator[Row]:
        """The verdicts that `latest` lacks. `waiting` are its cells that lack any, or all."""
        cells, replaces = sorted(waiting), replaced_cells(self, latest, {})
        earlier_cells = [replaces.get(cell, cell) for cell in cells]
        for earlier, later in zip(self.rows_of(earlier_cells), latest.rows_of(cells), strict=True):
            new = {row.key: row for row in later}
            for row in filter(has_verdict, earlier):
                # The versions may have moved in the very night that gave no verdict.
                if later and row.cell != later[0].cell:
                    row = replace(row, cell=later[0].cell, axes=later[0].axes)
                if not has_verdict(new.get(row.key)):
                    yield row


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
