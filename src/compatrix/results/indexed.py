"""Large files of rows. DuckDB groups, selects and compares them, and Python reads what is left."""

import abc
import functools
import itertools
from array import array
from collections.abc import Collection, Mapping
from pathlib import Path

from compatrix.model.keys import COMMAND
from compatrix.model.outcome import OUTCOMES
from compatrix.model.row import SCHEMA, Row
from compatrix.model.selection import Selection
from compatrix.results import codec, jsonl, parquet
from compatrix.results.database import Database, Unreadable, is_among, quoted, read_jsonl
from compatrix.results.rowset import CaseTimes, RowSet, case_times
from compatrix.results.shelf import Lines, Shelf

_CASE_NAME = """split_part(coalesce("case", ''), '::', 1)"""

#: What the queries below need of each row. Rows of the earlier schemas have their origin in
#: `command`. `verdict` covers all that names a check, and all that `meaning_of_rows` reads.
_INDEX = f"""
    cell, route, time, case_hash, {_CASE_NAME} AS name,
    CASE route WHEN '{COMMAND}' THEN struct_pack(schema, origin, command) END AS call,
    hash(
        name, route, json_normalize(coalesce(options, '{{}}')),
        json_normalize(coalesce(made_with, '{{}}'))
    ) AS whole,
    hash(coalesce("case", '')) AS item,
    hash(time, lock, case_hash, name = coalesce("case", '')) AS run,
    hash(
        "case", options, route, made_with, origin, CASE WHEN schema < {SCHEMA} THEN command END,
        outcome, cause, stage, blocked_by
    ) AS verdict,
    out_of_date IS NULL AS is_current,
    coalesce(
        schema <= {SCHEMA} AND outcome IN ({", ".join(map(quoted, OUTCOMES))})
        AND cell IS NOT NULL AND route IS NOT NULL AND time IS NOT NULL,
        false
    ) AS is_row
"""

#: A cell has a fingerprint if each of its checks ran once, so that every row of it counts.
_CELLS = """
    SELECT cell, min(line), count(*), bool_and(is_row), CASE
        WHEN bool_and(is_current)
        AND list_unique(list(hash(whole, item))) = count(*)
        AND list_unique(list(hash(whole, run))) = list_unique(list(whole))
        THEN sum(hash(verdict))
    END
    FROM {index} GROUP BY cell
"""

#: The newest run of each version of each case, with no more fields than `case_times` reads.
_NEWEST = """
    SELECT encode(json_object(
        'schema', coalesce(call.schema, {schema}), 'time', max(time), 'cell', '',
        'axes', JSON '{{}}', 'case', name, 'route', route, 'outcome', 'pass',
        'case_hash', case_hash, 'origin', call.origin, 'command', call.command
    ))
    FROM {index} WHERE case_hash <> '' GROUP BY name, route, case_hash, call
"""


class _IndexedFile(RowSet):
    def __init__(self, db: Database, name: Path) -> None:
        self._db, self._name = db, name
        #: The name of a view with the columns of `_INDEX`, and with `line`, which counts from 0.
        self._index = db.new_name()

    def _survey(self) -> int:
        """Find the cells. Returns the number of rows."""
        self._first_lines: dict[str, int] = {}
        self._fingerprints: dict[str, int] = {}
        total = 0
        cells = self._db.all(_CELLS.format(index=self._index))
        for cell, first, count, all_are_rows, fingerprint in cells:
            if not all_are_rows:
                raise Unreadable("a row lacks a field")
            self._first_lines[cell] = first
            if fingerprint is not None:
                self._fingerprints[cell] = fingerprint
            total += count
        return total

    @abc.abstractmethod
    def _where(self, condition: str) -> RowSet:
        """The rows that meet a condition on `line`, `cell`, `name` and `route`."""

    def cell_ids(self) -> list[str]:
        return list(self._first_lines)

    def fingerprints(self) -> Mapping[str, int]:
        return self._fingerprints

    @functools.cached_property
    def _all(self) -> RowSet:
        return self._where("true")

    def rows_in(self, cell: str, *, logs: bool = True) -> list[Row]:
        return self._all.rows_in(cell)

    @functools.cached_property
    def _firsts(self) -> RowSet:
        return self._where(f"line IN (SELECT min(line) FROM {self._index} GROUP BY cell)")

    def first_in(self, cell: str) -> Row | None:
        return self._firsts.first_in(cell)

    def case_times(self) -> CaseTimes:
        with parquet.named(self._name):
            lines = self._db.all(_NEWEST.format(index=self._index, schema=SCHEMA))
            return case_times(codec.decode_line(line) for (line,) in lines)

    def narrowed(self, cells: Collection[str], selection: Selection) -> RowSet:
        """A check keeps all its items and runs, since they decide which of its rows count."""
        conditions = []
        own = self._first_lines.keys() & cells
        if len(own) < len(self._first_lines):
            conditions.append(is_among("cell", own))
        if selection.routes:
            routes = self._distinct("route") & set(selection.routes)
            conditions.append(is_among("route", routes))
        if selection.cases:
            names = self._distinct("name")
            chosen = [name for name in names if selection.items_of(name) is not None]
            conditions.append(is_among("name", chosen))
        return self._where(" AND ".join(conditions)) if conditions else self

    def _distinct(self, column: str) -> set[str]:
        return {value for (value,) in self._db.all(f"SELECT DISTINCT {column} FROM {self._index}")}


class JsonlFile(_IndexedFile):
    """`path` is plain UTF-8, unpacked from `name` if it is not that file itself."""

    def __init__(self, db: Database, path: Path, name: Path) -> None:
        super().__init__(db, name)
        try:
            self._load(path)
        except Unreadable:
            mended = jsonl.mended(path, name, db.new_file())
            with parquet.named(name):
                self._load(mended.path)

    def _load(self, path: Path) -> None:
        self._path, db, table = path, self._db, self._db.new_name()
        db.all(f"CREATE TABLE {table} AS SELECT {_INDEX} FROM {read_jsonl(db.literal(path))}")
        db.all(f"CREATE OR REPLACE VIEW {self._index} AS SELECT *, rowid AS line FROM {table}")
        count = self._survey()
        with path.open("rb", 2**20) as stream:
            lengths = map(len, itertools.islice(stream, codec.MAX_ROWS + 1))
            self._starts = array("Q", itertools.accumulate(lengths, initial=0))
        if count > codec.MAX_ROWS or count != len(self._starts) - 1:
            raise Unreadable("it has blank lines, or too many")

    def _where(self, condition: str) -> RowSet:
        found = Lines(self._path, self._name)
        query = f"SELECT cell, line FROM {self._index} WHERE {condition} ORDER BY line"
        for cell, line in self._db.each(query):
            found.note(cell, self._starts[line], self._starts[line + 1])
        return found


class ParquetFile(_IndexedFile):
    def __init__(self, db: Database, path: Path) -> None:
        super().__init__(db, path)
        with parquet.named(path):
            self._view = parquet.view_of(db, path)
            db.all(f"CREATE VIEW {self._index} AS SELECT {_INDEX}, line FROM {self._view}")
            try:
                self._survey()
            except Unreadable:
                # The strict reader says what is wrong.
                wrong = f"line IN (SELECT min(line) FROM {self._index} WHERE NOT is_row)"
                for _, line in parquet.lines(db, self._view, wrong):
                    codec.decode_line(line)
                raise

    def _where(self, condition: str) -> RowSet:
        shelf = Shelf(self._db.new_file(), self._name)
        named = f"(SELECT *, {_CASE_NAME} AS name FROM {self._view})"
        with parquet.named(self._name):
            shelf.add_lines(parquet.lines(self._db, named, condition))
        return shelf
