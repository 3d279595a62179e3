"""The last verdict that a site published for each check, and how new rows differ from it."""

import functools
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

from compatrix.model.keys import RowKey
from compatrix.model.pairs import Meaning
from compatrix.model.row import Row
from compatrix.model.selection import Selection
from compatrix.publish.site.history import Finding, case_name
from compatrix.results.counting import NO_VERDICT
from compatrix.results.diff import KINDS, Change, changes_between
from compatrix.results.rowset import RowSet
from compatrix.results.rowsets import Union

MAX_FINDINGS = 100
MAX_EXAMPLES = 1000
MAX_MOVED = 20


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
        counts: Counter[str] = Counter()
        groups: dict[str, dict[object, _Group]] = {kind: {} for kind in KINDS}
        for change in self._unreported(latest):
            counts[change.kind] += 1
            of_kind, key = groups[change.kind], change.group
            if key not in of_kind and len(of_kind) < MAX_FINDINGS:
                of_kind[key] = _Group(change)
            if key in of_kind:
                of_kind[key].add(change, address_of)
        findings = []
        for of_kind in groups.values():
            findings += [group.finding() for group in of_kind.values()]
        return {kind: counts[kind] for kind in KINDS if counts[kind]}, findings[:MAX_FINDINGS]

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


class _Group:
    """What is kept of the changes that are one finding."""

    def __init__(self, first: Change) -> None:
        self._first = first
        self._checks = 0
        self._cells: set[str] = set()
        self._cases: set[str] = set()
        self._suspects: Counter[str] = Counter()
        self._examples: list[list[str]] = []

    def add(self, change: Change, address_of: Callable[[Row], list[str]]) -> None:
        self._checks += 1
        self._cells.add(change.row.cell)
        self._cases.add(case_name(change.row))
        self._suspects.update(change.suspects)
        if len(self._examples) < MAX_EXAMPLES:
            self._examples.append(address_of(change.row))

    def finding(self) -> Finding:
        before, after = self._first.outcomes
        return Finding(
            kind=self._first.kind,
            before=before,
            after=after,
            cause=self._first.cause,
            known=self._first.row.known,
            moved=[text for text, _ in self._suspects.most_common(MAX_MOVED)],
            checks=self._checks,
            cells=len(self._cells),
            cases=sorted(self._cases),
            examples=self._examples,
        )
