"""Which rows count, among those of many runs. The order in which they come is no part of it.

A row is replaced only by a newer run of the same check: in the same cell, and of the same variant.
"""

import datetime
import functools
import json
import operator
from collections import defaultdict
from collections.abc import Sequence

from compatrix.model.keys import (
    COMMAND,
    MARK_LENGTH,
    CheckKey,
    Variant,
    case_of,
    containers_of,
    item_of,
    mark_of,
)
from compatrix.model.outcome import OUTCOMES, Outcome
from compatrix.model.row import Row, case_version

#: These say nothing of a cell. An `error` outranks `not-run`: someone tried, and must try again.
NO_VERDICT = (Outcome.NOT_RUN, Outcome.ERROR)

# In schema 1 the rows of one run of a command were made one by one as it ended.
_ONE_RUN_IN_SCHEMA_1 = datetime.timedelta(seconds=30)
_LONG_AGO = datetime.datetime.min.replace(tzinfo=datetime.UTC)


def rows_that_count(rows: Sequence[Row]) -> list[Row]:
    """Of the rows of one cell, in the order of their keys."""
    counting = []
    for ((_, *rest), variant), runs in by_whole_check(rows).items():
        order = *rest, variant
        for row in runs if len(runs) == 1 or _is_one_run(runs) else _of_check(runs):
            counting.append((row.case or "", order, row))
    counting.sort(key=operator.itemgetter(0, 1))
    return [row for _, _, row in counting]


def by_whole_check(rows: Sequence[Row]) -> dict[tuple[CheckKey, Variant], list[Row]]:
    """Of one cell, each check's rows and those of its items."""
    checks: dict[tuple[CheckKey, Variant], list[Row]] = defaultdict(list)
    # The items of a run share their maker and origin, so that one key serves them all.
    alike: dict[object, list[Row]] = {}
    for row in rows:
        name = case_of(row.case)
        if name == row.case:
            checks[row.check.whole, row.variant].append(row)
            continue
        options = repr(row.options) if row.options else ""
        same = name, options, row.route, id(row.made_with), id(row.origin)
        if same not in alike:
            alike[same] = checks[row.check.whole, row.variant]
        alike[same].append(row)
    return checks


def _is_one_run(rows: list[Row]) -> bool:
    """A short cut for the items of one run."""
    names = {row.case or "" for row in rows}
    if len(names) < len(rows) or case_of(rows[0].case) in names or _stored_names(names):
        return False
    return len({(row.time, row.lock, row.case_hash) for row in rows}) == 1


def _of_check(rows: list[Row]) -> list[Row]:
    """The rows are of one check and its items."""
    rows = _of_newest_case(rows)
    verdicts = [row for row in rows if row.outcome not in NO_VERDICT]
    if not verdicts:
        return _best_of_each(rows)
    newest = functools.reduce(_better, verdicts)
    replaced = _Replacements(_best_of_each(verdicts))
    current = []
    for row in rows:
        if (row.lock, row.case_hash) == (newest.lock, newest.case_hash) and not replaced.has(row):
            current.append(row)
    return _best_of_each(current)


def _of_newest_case(rows: list[Row]) -> list[Row]:
    """A verdict on a case as it was must not outlive an `error` on the case as it is."""
    # A row that left the check out says nothing of which version is being run.
    tried = [row for row in rows if row.case_hash and row.outcome != Outcome.NOT_RUN]
    hashes = {row.case_hash for row in tried}
    if len(set(map(case_version, hashes))) < 2:
        return rows
    newest = max(tried, key=lambda row: (moment(row.time), _rank(row), row.case_hash))
    current = ("", case_version(newest.case_hash))
    return [row for row in rows if case_version(row.case_hash) in current]


class _Replacements:
    """A verdict replaces the earlier rows of what it is part of, and of its own parts.

    So a crash of a whole case ends its items' passes, and their rerun ends the crash.
    """

    def __init__(self, verdicts: list[Row]) -> None:
        self._own = {item_of(row.case): row for row in verdicts}
        self._newest_part: dict[str, Row] = {}
        for row in sorted(verdicts, key=lambda row: (moment(row.time), row.schema)):
            self._newest_part.update(dict.fromkeys(_containers(row), row))

    def has(self, row: Row) -> bool:
        part = self._newest_part.get(item_of(row.case))
        # With no verdict of its own, it only stood in for its parts.
        if part and (row.outcome in NO_VERDICT or _is_of_earlier_run(row, part)):
            return True
        for name in _containers(row):
            if name in self._own and _is_of_earlier_run(row, self._own[name]):
                return True
        return False


def _containers(row: Row) -> list[str]:
    """The items that a row's item is part of. The empty one is the case as a whole."""
    item = item_of(row.case)
    if not item:
        return []
    return ["", *containers_of(item)] if row.route == COMMAND else [""]


def _is_of_earlier_run(row: Row, other: Row) -> bool:
    """The rows of one run of a check have one time."""
    gap = moment(other.time) - moment(row.time)
    if row.schema == other.schema == 1:
        return gap > _ONE_RUN_IN_SCHEMA_1
    return gap > datetime.timedelta(0)


def _best_of_each(rows: list[Row]) -> list[Row]:
    stored = _stored_names({row.case or "" for row in rows})
    best: dict[str, Row] = {}
    for row in rows:
        name = stored.get(row.case or "", row.case or "")
        best[name] = _better(row, best[name]) if name in best else row
    return list(best.values())


def _stored_names(names: set[str]) -> dict[str, str]:
    """A site renames a test that has a home folder in its name. This gives each its own again."""
    published = {}
    for name in names:
        if name[-MARK_LENGTH:].startswith("~"):
            published[name[-MARK_LENGTH:]] = name
    if not published:
        return {}
    stored = {}
    for name in names:
        other = published.get(mark_of(name))
        if other and name.startswith(other.partition("~")[0]):
            stored[other] = name
    return stored


def _better(first: Row, second: Row) -> Row:
    if _rank(first) != _rank(second):
        return max(first, second, key=_rank)
    # Any rule will do here, so long as the order of the files is no part of it.
    if first.case != second.case:
        return first if (first.case or "") > (second.case or "") else second
    return first if first == second else max(first, second, key=_text)


def _rank(row: Row) -> tuple[int, datetime.datetime, int]:
    outcome = row.outcome
    standing = NO_VERDICT.index(outcome) if outcome in NO_VERDICT else len(NO_VERDICT)
    # Of two verdicts with one time, the worse counts.
    return standing, moment(row.time), -OUTCOMES.index(outcome)


def _text(row: Row) -> str:
    return json.dumps(row.as_dict(), sort_keys=True)


@functools.lru_cache(maxsize=1024)
def moment(text: str) -> datetime.datetime:
    """A row's `time`."""
    try:
        time = datetime.datetime.fromisoformat(text)
    except ValueError:
        return _LONG_AGO
    return time if time.tzinfo else time.replace(tzinfo=datetime.UTC)
