"""The last verdict that a site published for each check, and how new rows differ from it."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from compatrix.model.keys import RowKey, case_of
from compatrix.model.pairs import Meaning
from compatrix.model.row import Row
from compatrix.model.selection import Selection
from compatrix.publish.changes import Group, Report
from compatrix.publish.findings import as_of_today
from compatrix.publish.site.history import Finding
from compatrix.results.counting import NO_VERDICT
from compatrix.results.diff import KINDS, Change, changes_between
from compatrix.results.merge import as_lines, merged
from compatrix.results.rowset import Fingerprint, RowSet
from compatrix.results.store import Store

MAX_FINDINGS = 100
MAX_EXAMPLES = 1000


class Verdicts(RowSet):
    """Published rows `as_of_today`, and `cells`, which are those that still have rows then.

    A night of errors must not hide a regression. So `held` has the last verdict of each check
    that has none in `rows`, be it that its whole cell was absent.
    """

    def __init__(self, rows: RowSet, cells: Iterable[str], held: Store) -> None:
        self._rows, self._held = rows, held
        self._cells = sorted(cells)

    def cell_ids(self) -> list[str]:
        return self._cells

    def absent_ids(self) -> Collection[str]:
        return set(self._held.cell_ids()).difference(self._cells)

    def narrowed(
        self,
        cells: Collection[str],
        selection: Selection | None = None,
        *,
        without: Collection[int] = (),
        samples: bool = False,
    ) -> Store:
        rows = self._rows.narrowed(cells, selection, without=without, samples=samples)
        found = (self._by_key(rows, cell).values() for cell in (self._cells if samples else cells))
        return merged([as_lines(itertools.chain.from_iterable(found))])

    def _by_key(self, rows: Store, cell: str) -> dict[RowKey, Row]:
        return {row.key: row for row in as_of_today(rows.rows_in(cell)) + self._held.rows_in(cell)}

    def fingerprints(self) -> Mapping[str, Fingerprint]:
        # A cell with a row that is out of date has none.
        found = dict(self._rows.fingerprints())
        for cell in self._held.cell_ids():
            found.pop(cell, None)
        return found

    def spare_passes(self, cells: Collection[str]) -> set[int]:
        return self._rows.spare_passes(cells)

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
                cases[group].add(case_of(change.row.case) or change.row.route)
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

        for change in changes_between(self, latest):
            if change.kind is not Meaning.LOST or change.row.key not in held_in(change.row.cell):
                yield change

    def to_hold(self, latest: RowSet, waiting: Collection[str]) -> Iterator[Row]:
        """The verdicts that `latest` lacks. `waiting` are its cells that lack any, or all."""
        earlier, later = self._rows.narrowed(waiting), latest.narrowed(waiting)
        for cell in sorted(waiting):
            new = {row.key: row for row in later.rows_in(cell)}
            for key, row in self._by_key(earlier, cell).items():
                lost = key not in new or new[key].outcome in NO_VERDICT
                if lost and row.outcome not in NO_VERDICT:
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
