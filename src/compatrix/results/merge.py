"""One table from the rows of many runs, and what it lacks."""

import datetime
import functools
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.keys import ENV_KEY, CheckKey
from compatrix.model.outcome import OUTCOMES, Outcome
from compatrix.model.row import GONE, Row, case_version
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


def merge_cell(rows: Sequence[Row]) -> dict[CheckKey, Row]:
    """`merge` for the rows of one cell, in the order of their keys."""
    keys = [row.check for row in rows]
    wholes = [key.whole for key in keys]
    best = dict(zip(keys, rows, strict=True))
    if len(best) < len(rows) or not (keys == wholes or _is_one_run_each(keys, wholes, rows)):
        runs: dict[CheckKey, list[tuple[CheckKey, Row]]] = defaultdict(list)
        for whole, key, row in zip(wholes, keys, rows, strict=True):
            runs[whole].append((key, row))
        best = {}
        for whole, group in runs.items():
            best.update(_merge_check(whole, group))
    return {key: best[key] for key in sorted(best)}


def _is_one_run_each(keys: list[CheckKey], wholes: list[CheckKey], rows: Sequence[Row]) -> bool:
    """Whether each check has one row, or else items alone, of one case in one environment."""
    runs = set()
    for key, whole, row in zip(keys, wholes, rows, strict=True):
        runs.add((whole, key.case == whole.case, row.lock, row.case_hash))
    return len(runs) == len({run[0] for run in runs})


def _merge_check(whole: CheckKey, runs: list[tuple[CheckKey, Row]]) -> dict[CheckKey, Row]:
    """The rows that count among those of one check and its items, each given with its key."""
    if len(runs) == 1:
        return dict(runs)
    best: dict[CheckKey, Row] = {}
    for key, row in _of_newest_case(runs):
        if key not in best or _replaces(row, best[key]):
            best[key] = row
    if len(best) == 1:
        return best
    if whole not in best and len({(row.lock, row.case_hash) for row in best.values()}) == 1:
        # Items alone, all of one case in one environment.
        return best
    newest = best[max(best, key=lambda key: (_rank(best[key]), key))]
    if newest.outcome in NO_VERDICT:
        return best
    return {key: row for key, row in best.items() if _belongs_with(row, newest, key == whole)}


def _of_newest_case(runs: list[tuple[CheckKey, Row]]) -> list[tuple[CheckKey, Row]]:
    """A verdict on a case as it was must not outlive an `error` on the case as it is."""
    # A row that left the check out says nothing of which version is being run.
    tried = [row for _, row in runs if row.case_hash and row.outcome != Outcome.NOT_RUN]
    hashes = {row.case_hash for row in tried}
    if len(set(map(case_version, hashes))) < 2:
        return runs
    newest = max(tried, key=lambda row: (moment(row.time), _rank(row), row.case_hash))
    current = ("", case_version(newest.case_hash))
    return [(key, row) for key, row in runs if case_version(row.case_hash) in current]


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


def merge_into(store: Store, cell: str, arrived: list[Row]) -> list[Row]:
    """Save those of a cell's merged rows that count over the stored ones, and return its table."""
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


def _by_check(rows: Sequence[Row]) -> dict[CheckKey, list[Row]]:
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
    return _rank_of(row.outcome, row.time)


@functools.lru_cache(maxsize=1024)
def _rank_of(outcome: Outcome, time: str) -> tuple[int, datetime.datetime, int]:
    standing = NO_VERDICT.index(outcome) if outcome in NO_VERDICT else len(NO_VERDICT)
    # Of two verdicts with one time, the worse counts.
    return standing, moment(time), -OUTCOMES.index(outcome)


def _replaces(row: Row, held: Row) -> bool:
    ours, theirs = _rank(row), _rank(held)
    if ours != theirs:
        return ours > theirs
    # Any rule will do here, so long as the order of the files is no part of it.
    return row != held and _text(row) > _text(held)


def _text(row: Row) -> str:
    return json.dumps(row.as_dict(), sort_keys=True)


def wanted_checks(checks: Iterable[Check]) -> Checks:
    wanted: Checks = {ENV_KEY: {}}
    for check in checks:
        wanted[check.key] = check.options
    return wanted


class Gaps:
    """Finds the checks that have no row at all, and gives a `not-run` row for each.

    With a matrix's `cells` and `wanted` checks it holds the rows against those. Without, it
    holds each cell against the others that have the same axes.
    """

    def __init__(self, cells: Iterable[Cell] = (), wanted: Checks | None = None) -> None:
        self._cells = {cell.id: cell for cell in cells}
        self._wanted = wanted
        self._wanted_by_axes: dict[frozenset[str], Checks] = defaultdict(dict)
        self._present: dict[str, frozenset[CheckKey]] = {}
        # Most cells have the same checks, so each distinct set is kept once.
        self._distinct: dict[frozenset[CheckKey], frozenset[CheckKey]] = {}

    def add(self, rows: Sequence[Row]) -> None:
        """All the rows of one cell."""
        checks = {}
        for row in rows:
            if row.out_of_date not in GONE:
                checks[row.check.whole] = row.options
        if not checks:
            return
        cell, keys = Cell(rows[0].cell, rows[0].axes), frozenset(checks)
        self._present[cell.id] = self._distinct.setdefault(keys, keys)
        if self._wanted is None:
            self._cells[cell.id] = cell
            self._wanted_by_axes[frozenset(cell.axes)].update(checks)

    def cell_ids(self) -> list[str]:
        return list(self._cells)

    def rows_in(self, cell_id: str) -> list[Row]:
        cell, present = self._cells[cell_id], self._present.get(cell_id, frozenset())
        wanted = self._wanted or self._wanted_by_axes[frozenset(cell.axes)]
        return [_gap(cell, key, options) for key, options in wanted.items() if key not in present]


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
