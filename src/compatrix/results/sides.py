"""The two sides of a diff. Of large ones, DuckDB finds the few rows that can bear on a change."""

import contextlib
import functools
from collections.abc import Callable, Collection
from pathlib import Path

from compatrix.model.outcome import OUTCOMES, Outcome
from compatrix.model.row import SCHEMA, Outdated, Row
from compatrix.results import codec, parquet, rowsets
from compatrix.results.database import Database, Unreadable, array
from compatrix.results.keys import KEYS, RAN_ONCE
from compatrix.results.rowset import RowList, RowSet, Source
from compatrix.results.staleness import Staleness
from compatrix.results.table import Table
from compatrix.system.threads import side_by_side

#: Without their logs, this many rows take about 100 MiB.
_MOST_IN_MEMORY = 100_000

#: It has no text, which takes a sixth as long to store as the rows take to parse.
_INDEX = f"""
    hash(cell) AS cell, {KEYS},
    outcome = '{Outcome.PASS}' AS passed, out_of_date IS NULL AS is_current,
    coalesce(
        schema <= {SCHEMA} AND outcome IN {tuple(map(str, OUTCOMES))}
        AND cell IS NOT NULL AND route IS NOT NULL AND time IS NOT NULL,
        false
    ) AS is_row
"""
_CELLS = f"""
    SELECT cell, bool_and(is_row) AS are_rows, sum(hash(key)) AS checks,
        sum(hash(verdict)) AS verdicts, bool_and(is_current) AND {RAN_ONCE} AS all_count
    FROM {{index}} GROUP BY cell
"""
#: The cells in which both sides ran the same checks, each once.
_EVEN = """
    SELECT cell, old.verdicts = new.verdicts AS is_same
    FROM {old} AS old JOIN {new} AS new USING (cell, checks)
    WHERE old.all_count AND new.all_count AND cell NOT IN (SELECT hash(unnest({whole})))
"""
#: What is known of the rows in all other cells than those that ended the same.
_NOT_THE_SAME = """
    FROM {index} SEMI JOIN (
        SELECT cell FROM {cells} EXCEPT SELECT cell FROM {even} WHERE is_same
    ) USING (cell)
"""
#: In an even cell, a check that passed twice bears on no other. But one pass has to stay of each
#: command line, and of each check that has items.
_SPARE_PASSES = """
    SELECT verdict FROM {index} WHERE passed AND cell IN (SELECT cell FROM {even})
    QUALIFY row_number() OVER (
        PARTITION BY cell, flags, CASE WHEN is_item THEN whole END ORDER BY line
    ) > 1
"""


class Side:
    """A file or an `--out` folder, which is read only as far as it is needed."""

    def __init__(self, db: Database, path: Path) -> None:
        self.db = db
        self._source: Source | None = None
        if not path.is_dir():
            (self._source,) = rowsets.sources_of(db, [path])
            return
        self.rows = rowsets.opened(db, [path])
        if isinstance(self.rows, Table):
            self._source = parquet.File(db, self.rows.as_file())

    @functools.cached_property
    def rows(self) -> RowSet:
        assert self._source
        return rowsets.loaded(self.db, [self._source])

    @property
    def is_large(self) -> bool:
        return self._source is not None and not rowsets.is_small(self._source)

    @property
    def is_empty(self) -> bool:
        if self.is_large:
            with contextlib.suppress(Unreadable):
                return not self.cells
        return not self.rows.cell_ids()

    @functools.cached_property
    def index(self) -> str:
        assert self._source
        return self._source.indexed(_INDEX)

    @functools.cached_property
    def cells(self) -> str:
        """A table with a line for each."""
        cells = self.db.create("TABLE", _CELLS.format(index=self.index))
        if not self.db.one(f"SELECT bool_and(are_rows) FROM {cells}"):
            raise Unreadable("it is empty, or a row lacks a field")
        return cells

    def at(self, lines: str) -> RowSet:
        """The rows whose `line` is in that table."""
        assert self._source
        count, chosen = self.db.one(f"SELECT count(*) FROM {lines}"), f"line IN (FROM {lines})"
        if count > _MOST_IN_MEMORY:
            return Table.checked(self.db, self._source).where(chosen).merged()
        return RowList(self._source.read_at(self.index, chosen, _without_log) if count else ())


def _without_log(line: bytes) -> Row:
    row = codec.decode_line(line)
    row.log = ""
    return row


def what_may_differ(
    before: Side,
    after: Side,
    whole: Collection[str] = (),
    find_staleness: Callable[[], Staleness] | None = None,
) -> tuple[RowSet, RowSet]:
    """Rows between which `changes_between` finds all that it would between the sides.

    The cells that are named as `whole` keep all their rows.
    """
    if before.is_large and after.is_large:
        # Reading all the rows takes what DuckDB cannot, or else names the bad one.
        with contextlib.suppress(Unreadable):
            retired = _retired(before, after, find_staleness) if find_staleness else []
            lines = _lines_that_matter(before, after, [*whole, *retired])
            count = max(after.db.one(f"SELECT count(*) FROM {one}") for one in lines.values())
            # To pick a few lines out of a large file keeps one core busy, and takes no memory.
            threads = 2 if count <= _MOST_IN_MEMORY else 1
            old, new = side_by_side(lambda side: side.at(lines[side]), [before, after], threads)
            return old, new
    return before.rows, after.rows


def _retired(before: Side, after: Side, find_staleness: Callable[[], Staleness]) -> list[str]:
    """A new cell may be compared with one that has left the matrix, though both sides have it."""
    if not after.db.one(
        f"SELECT count(*) FROM {after.cells} ANTI JOIN {before.cells} USING (cell)"
    ):
        return []
    staleness, firsts = find_staleness(), after.rows.first_rows(after.rows.cell_ids())
    return [row.cell for row in firsts if staleness.reason(row) == Outdated.CELL_REMOVED]


def _lines_that_matter(before: Side, after: Side, whole: Collection[str]) -> dict[Side, str]:
    """A table for each side."""
    db = after.db
    query = _EVEN.format(old=before.cells, new=after.cells, whole=array(whole))
    even = db.create("TABLE", query)
    indexes, lines = {}, {}
    for side in (before, after):
        query = _NOT_THE_SAME.format(index=side.index, cells=side.cells, even=even)
        indexes[side] = db.create("TABLE", query)
    old, new = (_SPARE_PASSES.format(index=index, even=even) for index in indexes.values())
    spare = db.create("TABLE", f"({old}) INTERSECT ({new})")
    for side, index in indexes.items():
        query = f"SELECT line FROM {index} WHERE verdict NOT IN (FROM {spare})"
        lines[side] = db.create("TABLE", query)
    return lines
