"""One table from the rows of many runs, and what it lacks."""

import datetime
import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any

from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.keys import ENV_KEY, CheckKey
from compatrix.model.outcome import OUTCOMES, Outcome
from compatrix.model.row import GONE, Row
from compatrix.results.store import Store

#: These say nothing of a cell. An `error` outranks `not-run`: someone tried, and must try again.
NO_VERDICT = (Outcome.NOT_RUN, Outcome.ERROR)
NO_ROW = "no row for this check arrived"

#: Whole checks, each with its options in the order in which the case lists them.
Checks = dict[CheckKey, Mapping[str, Any]]

# In schema 1 the rows of one run of a command were made one by one as it ended.
_ONE_RUN_IN_SCHEMA_1 = datetime.timedelta(seconds=30)
_LONG_AGO = datetime.datetime.min.replace(tzinfo=datetime.UTC)


def merge(rows: Iterable[Row]) -> list[Row]:
    """The row that counts for each check, whatever order the rows come in."""
    cells = by_cell(rows)
    merged: list[Row] = []
    for cell in sorted(cells):
        merged += merge_cell(cells[cell]).values()
    return merged


def by_cell(rows: Iterable[Row]) -> dict[str, list[Row]]:
    cells: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        cells[row.cell].append(row)
    return cells


def merge_cell(rows: Iterable[Row]) -> dict[CheckKey, Row]:
    """`merge` for the rows of one cell, in the order of their keys."""
    runs: dict[CheckKey, list[Row]] = defaultdict(list)
    for row in rows:
        runs[row.check.whole].append(row)
    best: dict[CheckKey, Row] = {}
    for whole, group in runs.items():
        if len(group) == 1 and group[0].case == whole.case:
            best[whole] = group[0]
        else:
            best.update(_merge_check(group))
    return {key: best[key] for key in sorted(best)}


def _merge_check(rows: list[Row]) -> dict[CheckKey, Row]:
    """The rows that count among those of one check and its items."""
    best: dict[CheckKey, Row] = {}
    for row in _of_newest_case(rows):
        key = row.check
        if key not in best or _replaces(row, best[key]):
            best[key] = row
    if len(best) == 1:
        return best
    newest = best[max(best, key=lambda key: (_rank(best[key]), key))]
    if newest.outcome in NO_VERDICT:
        return best
    return {key: row for key, row in best.items() if _belongs_with(row, newest, key == key.whole)}


def _of_newest_case(rows: list[Row]) -> list[Row]:
    """A verdict on a case as it was must not outlive an `error` on the case as it is."""
    # A row that left the check out says nothing of which version is being run.
    tried = [row for row in rows if row.case_hash and row.outcome != Outcome.NOT_RUN]
    if len({row.case_hash for row in tried}) < 2:
        return rows
    newest = max(tried, key=lambda row: (moment(row.time), _rank(row), row.case_hash))
    return [row for row in rows if row.case_hash in (None, newest.case_hash)]


def _belongs_with(row: Row, newest: Row, is_whole: bool) -> bool:
    """Whether a row still counts beside the newest verdict among its check's items."""
    if (row.lock, row.case_hash) != (newest.lock, newest.case_hash):
        return False
    if is_whole and row.outcome in NO_VERDICT:
        # It only stood in for the items.
        return False
    if is_whole:
        return moment(newest.time) - moment(row.time) <= _ONE_RUN_IN_SCHEMA_1
    return True


def merge_into(store: Store, rows: Iterable[Row]) -> list[Row]:
    """Save the rows that count over the stored ones, and return the whole table."""
    merged, arrived = [], by_cell(merge(rows))
    with store.transaction():
        for cell in sorted({*arrived, *store.cell_ids()}):
            merged += merge_cell_into(store, cell, arrived[cell])
    return merged


def merge_cell_into(store: Store, cell: str, arrived: list[Row]) -> list[Row]:
    """`merge_into` for one cell, whose new rows are merged among themselves."""
    stored = store.rows_in(cell)
    if not arrived:
        return stored
    if not stored:
        store.add(arrived)
        return arrived
    merged = list(merge_cell([*stored, *arrived]).values())
    before = _by_check(stored)
    changed = []
    for key, group in _by_check(merged).items():
        if group != before.get(key):
            changed += group
    store.add(changed)
    return merged


def _by_check(rows: Iterable[Row]) -> dict[CheckKey, list[Row]]:
    groups: dict[CheckKey, list[Row]] = defaultdict(list)
    for row in rows:
        groups[row.check.whole].append(row)
    return groups


def moment(text: str) -> datetime.datetime:
    """A row's `time`."""
    try:
        time = datetime.datetime.fromisoformat(text)
    except ValueError:
        return _LONG_AGO
    return time if time.tzinfo else time.replace(tzinfo=datetime.UTC)


def _rank(row: Row) -> tuple[int, datetime.datetime, int]:
    standing = NO_VERDICT.index(row.outcome) if row.outcome in NO_VERDICT else len(NO_VERDICT)
    # Of two verdicts with one time, the worse counts.
    return standing, moment(row.time), -OUTCOMES.index(row.outcome)


def _replaces(row: Row, held: Row) -> bool:
    ours, theirs = _rank(row), _rank(held)
    if ours != theirs:
        return ours > theirs
    # Any rule will do here, so long as the order of the files is no part of it.
    return row != held and _text(row) > _text(held)


def _text(row: Row) -> str:
    return json.dumps(row.as_dict(), sort_keys=True)


def checks_in(rows: Iterable[Row]) -> Checks:
    """The checks for which one cell has a row."""
    return {row.check.whole: row.options for row in rows if row.out_of_date not in GONE}


def wanted_checks(checks: Iterable[Check]) -> Checks:
    wanted: Checks = {ENV_KEY: {}}
    for check in checks:
        wanted[check.key] = check.options
    return wanted


def gaps(cell: Cell, wanted: Checks, present: Collection[CheckKey]) -> list[Row]:
    """A `not-run` row for each wanted check that is not present."""
    return [_gap(cell, key, options) for key, options in wanted.items() if key not in present]


def missing(rows: Iterable[Row], cells: Sequence[Cell], checks: Sequence[Check]) -> list[Row]:
    """A `not-run` row for each check of a matrix that has no row."""
    stored, wanted = by_cell(rows), wanted_checks(checks)
    found = []
    for cell in cells:
        found += gaps(cell, wanted, checks_in(stored[cell.id]))
    return found


class Evenness:
    """`missing` with no matrix: the checks that a cell lacks and one with the same axes has."""

    def __init__(self) -> None:
        self._present: dict[Cell, frozenset[CheckKey]] = {}
        self._wanted: dict[frozenset[str], Checks] = defaultdict(dict)
        # Most cells have the same checks, so each distinct set is kept once.
        self._distinct: dict[frozenset[CheckKey], frozenset[CheckKey]] = {}

    def add(self, cell: Cell, checks: Checks) -> None:
        keys = frozenset(checks)
        self._present[cell] = self._distinct.setdefault(keys, keys)
        self._wanted[frozenset(cell.axes)].update(checks)

    def gaps(self) -> Iterator[Row]:
        for cell, present in self._present.items():
            wanted = self._wanted[frozenset(cell.axes)]
            if len(present) < len(wanted):
                yield from gaps(cell, wanted, present)


def uneven(rows: Iterable[Row]) -> Iterator[Row]:
    evenness = Evenness()
    for cell, its_rows in by_cell(rows).items():
        evenness.add(Cell(cell, its_rows[0].axes), checks_in(its_rows))
    return evenness.gaps()


def _gap(cell: Cell, check: CheckKey, options: Mapping[str, Any]) -> Row:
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
    )
