"""One table from the rows of many runs, and what it lacks."""

import json
import operator
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.keys import ENV_KEY, LINK_KEY, CheckKey
from compatrix.model.origin import Origin
from compatrix.model.outcome import Outcome
from compatrix.model.row import GONE, Row
from compatrix.results.counting import by_whole_check, rows_that_count
from compatrix.results.database import Database, is_among
from compatrix.results.outline import Passes
from compatrix.results.rowset import RowList, RowSet
from compatrix.results.store import Store
from compatrix.results.table import Table, are_many

NO_ROW = "no row for this check arrived"

#: Whole checks, each with its options in the order in which the case lists them.
Checks = dict[CheckKey, Mapping[str, Any]]


def merge(rows: Iterable[Row]) -> list[Row]:
    """The row that counts for each check, whatever order the rows come in."""
    return list(RowList(rows).rows())


def merge_into(store: Store, arrived: RowSet, db: Database) -> None:
    """Save those of the rows that count over the stored ones, all or none."""
    with store.transaction():
        cells, earlier = arrived.cell_ids(), store.merged(db)
        if earlier or are_many(arrived):
            cells = sorted(set(store.cell_ids()).intersection(cells))
            table = Table.of(db, arrived)
            if cells:
                table = table.where(f"NOT {is_among('cell', cells)}")
            _merge_tables(store, table, earlier)
        for cell, rows in zip(cells, arrived.rows_of(cells), strict=True):
            _merge_cell(store, cell, rows)


def _merge_tables(store: Store, table: Table, earlier: Table | None) -> None:
    if not table.count():
        return
    if earlier:
        table, replaced = table.merged_over(earlier)
        if replaced.count():
            store.keep_merged(replaced.as_file(), latest=False)
    store.keep_merged(table.as_file(), latest=True)


def _merge_cell(store: Store, cell: str, arrived: list[Row]) -> None:
    stored = store.numbered_rows(cell)
    if not stored:
        store.exchange((), arrived)
        return
    before = by_whole_check(list(stored.values()))
    kept, new = set(), []
    for key, group in by_whole_check(rows_that_count([*stored.values(), *arrived])).items():
        if group == before.get(key):
            kept.add(key)
        else:
            # A check is saved anew as a whole: what its last run read does not vouch for a mix.
            new += group
    retired = [n for n, row in stored.items() if (row.check.whole, row.variant) not in kept]
    store.exchange(retired, new)


def wanted_checks(checks: Iterable[Check]) -> Checks:
    wanted: Checks = {ENV_KEY: {}}
    for check in checks:
        wanted[check.key] = check.options
    return wanted


class Gaps:
    """Finds the checks that have no row at all, and gives a `not-run` row for each.

    With a matrix's `cells` and `wanted` checks it holds the rows against those. Without, it
    holds each cell against the others that have the same axes, profiles and tags.
    """

    def __init__(self, cells: Iterable[Cell] = (), wanted: Checks | None = None) -> None:
        self._cells = {cell.id: cell for cell in cells}
        self._wanted = wanted
        self._wanted_by_likeness: dict[object, Checks] = defaultdict(dict)
        self._wanted_in: dict[str, Checks] = {}
        self._present: dict[str, frozenset[CheckKey]] = {}
        #: Of the cells that ran with a setup, so that their gaps stand beside their rows.
        self._origins: dict[str, Origin | None] = {}
        # Most cells have the same checks, so each distinct set is kept once.
        self._distinct: dict[frozenset[CheckKey], frozenset[CheckKey]] = {}

    def add(self, rows: Sequence[Row], passes: Sequence[Passes] = ()) -> None:
        """The outline of one cell. An experiment fills no gap in the matrix's own rows."""
        rows = [row for row in rows if row.out_of_date not in GONE]
        if not rows:
            return
        wholes = by_whole_check(rows)
        least = min(wholes, key=operator.itemgetter(1))
        first, setup = wholes[least][0], least[1].setup
        checks: Checks = {}
        for (check, variant), own in wholes.items():
            if variant.setup == setup:
                checks[check] = own[-1].options
        for some in passes:
            if some.row.variant.setup == setup:
                checks.update(some.checks.wholes)
        # Only a cell with binaries has one.
        checks.pop(LINK_KEY, None)
        if setup:
            self._origins[first.cell] = first.origin
        cell, keys = Cell(rows[0].cell, rows[0].axes), frozenset(checks)
        if cell.id in self._present:
            keys |= self._present[cell.id]
        self._present[cell.id] = self._distinct.setdefault(keys, keys)
        if self._wanted is None:
            self._cells[cell.id] = cell
            chosen = {(row.origin.profile, row.origin.tags) for row in rows if row.origin}
            likeness = frozenset(cell.axes), frozenset(chosen - {(None, ())})
            self._wanted_in[cell.id] = self._wanted_by_likeness[likeness]
            self._wanted_in[cell.id].update(checks)

    def cell_ids(self) -> list[str]:
        return list(self._cells)

    def rows_in(self, cell_id: str) -> list[Row]:
        cell, present = self._cells[cell_id], self._present.get(cell_id, frozenset())
        wanted = self._wanted or self._wanted_in.get(cell_id, {})
        gaps = []
        for key in sorted(wanted.keys() - present):
            gaps.append(_gap(cell, key, wanted[key], self._origins.get(cell_id)))
        return gaps


def _gap(cell: Cell, check: CheckKey, options: Mapping[str, Any], origin: Origin | None) -> Row:
    return Row(
        time="",
        cell=cell.id,
        axes=cell.axes,
        case=check.case or None,
        options=options,
        route=check.route,
        made_with=json.loads(check.made_with) if check.made_with else None,
        outcome=Outcome.NOT_RUN,
        cause=NO_ROW,
        origin=origin,
    )
