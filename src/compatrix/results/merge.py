"""One table from the rows of many runs, and what it lacks."""

import datetime
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from compatrix.model.cell import Cell
from compatrix.model.check import Check
from compatrix.model.keys import ENV_KEY, CheckKey, RowKey
from compatrix.model.outcome import OUTCOMES, Outcome
from compatrix.model.row import Row
from compatrix.results.store import Store

#: These say nothing of a cell. An `error` outranks `not-run`: someone tried, and must try again.
NO_VERDICT = ("not-run", "error")
NO_ROW = "no row for this check arrived"

#: The rows of one run of a command are all made as it ends, and so within this time.
_ONE_RUN = datetime.timedelta(seconds=30)
_LONG_AGO = datetime.datetime.min.replace(tzinfo=datetime.UTC)


def merge(rows: Iterable[Row]) -> list[Row]:
    """The row that counts for each check, whatever order the rows come in."""
    best: dict[RowKey, Row] = {}
    for row in rows:
        key = row.key
        if key not in best or _replaces(row, best[key]):
            best[key] = row
    with_items = {key.whole for key in best if key != key.whole}
    for group in _by_check(row for key, row in best.items() if key.whole in with_items).values():
        for row in _left_over(group):
            del best[row.key]
    return [best[key] for key in sorted(best)]


def merge_into(store: Store, rows: Iterable[Row]) -> list[Row]:
    """Save the rows that count over the stored ones, and return the whole table."""
    stored = list(store.rows())
    merged = merge([*stored, *rows])
    before, changed = _by_check(stored), []
    for key, group in _by_check(merged).items():
        if group != before.get(key):
            changed += group
    store.add(changed)
    return merged


def _by_check(rows: Iterable[Row]) -> dict[RowKey, list[Row]]:
    groups: dict[RowKey, list[Row]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: row.key):
        groups[row.key.whole].append(row)
    return groups


def moment(row: Row) -> datetime.datetime:
    try:
        time = datetime.datetime.fromisoformat(row.time)
    except ValueError:
        return _LONG_AGO
    return time if time.tzinfo else time.replace(tzinfo=datetime.UTC)


def _rank(row: Row) -> tuple[int, datetime.datetime, int]:
    standing = NO_VERDICT.index(row.outcome) if row.outcome in NO_VERDICT else len(NO_VERDICT)
    # Of two verdicts with one time, the worse counts.
    return standing, moment(row), -OUTCOMES.index(row.outcome)


def _replaces(row: Row, held: Row) -> bool:
    ours, theirs = _rank(row), _rank(held)
    if ours != theirs:
        return ours > theirs
    # Any rule will do here, so long as the order of the files is no part of it.
    return row != held and _text(row) > _text(held)


def _text(row: Row) -> str:
    return json.dumps(row.as_dict(), sort_keys=True)


def _left_over(group: list[Row]) -> list[Row]:
    """Of one command's rows, the stand-in for its tests, and the tests of an earlier state."""
    newest = max(group, key=lambda row: (_rank(row), row.key))
    if newest.outcome in NO_VERDICT:
        return []

    def is_outdated(whole: Row) -> bool:
        return whole.outcome in NO_VERDICT or moment(newest) - moment(whole) > _ONE_RUN

    return [
        row
        for row in group
        if (row.key == row.key.whole and is_outdated(row))
        or (row.lock, row.case_hash) != (newest.lock, newest.case_hash)
    ]


def missing(rows: Iterable[Row], cells: Sequence[Cell], checks: Sequence[Check]) -> list[Row]:
    """A `not-run` row for each check of a matrix that has no row at all."""
    present = {row.key.whole for row in rows}
    wanted: dict[CheckKey, Mapping[str, Any]] = {ENV_KEY: {}}
    wanted |= {check.key: check.options for check in checks}
    return [
        _gap(cell.id, cell.axes, check, options)
        for cell in cells
        for check, options in wanted.items()
        if RowKey(cell.id, check) not in present
    ]


def uneven(rows: Iterable[Row]) -> Iterator[Row]:
    """`missing` with no matrix: the checks that a cell lacks and one with the same axes has."""
    axes: dict[str, Mapping[str, str]] = {}
    present: dict[str, dict[CheckKey, Mapping[str, Any]]] = defaultdict(dict)
    for row in rows:
        axes[row.cell] = row.axes
        present[row.cell][row.check.whole] = row.options
    wanted: dict[frozenset[str], dict[CheckKey, Mapping[str, Any]]] = defaultdict(dict)
    for cell, checks in present.items():
        wanted[frozenset(axes[cell])] |= checks
    for cell, checks in present.items():
        for check, options in wanted[frozenset(axes[cell])].items():
            if check not in checks:
                yield _gap(cell, axes[cell], check, options)


def _gap(cell: str, axes: Mapping[str, str], check: CheckKey, options: Mapping[str, Any]) -> Row:
    return Row(
        time="",
        cell=cell,
        axes=axes,
        case=check.case or None,
        options=options,
        route=check.route,
        made_with=json.loads(check.made_with) if check.made_with else None,
        outcome=Outcome.NOT_RUN,
        cause=NO_ROW,
    )
