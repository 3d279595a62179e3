"""Many rows, as a view of Parquet files. DuckDB checks, merges, selects and groups them."""

import contextlib
import functools
import itertools
import json
import operator
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from compatrix.model.keys import COMMAND
from compatrix.model.row import FIELDS, SCHEMA, Row
from compatrix.model.selection import Selection
from compatrix.results import codec, parquet
from compatrix.results.counting import NO_VERDICT, rows_that_count
from compatrix.results.database import (
    Database,
    Unreadable,
    array,
    as_json,
    column_types,
    columns,
    is_among,
    quoted,
)
from compatrix.results.keys import KEYS, NAME, RAN_ONCE, hash_of
from compatrix.results.outline import IS_PLAIN_PASS, Kinds, Outline, Passes
from compatrix.results.rowset import CaseTimes, RowSet, Source
from compatrix.system.redact import signs_of_secrets

#: Python deals with this many rows in about the time that DuckDB takes to start.
FEW_ROWS = 12_000

#: DuckDB keeps the lists of a GROUP BY in memory, so such queries take this many rows at most.
_RUNS_AT_ONCE, _KEYS_AT_ONCE = 250_000, 2_000_000
_FIELDS = columns(FIELDS)
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x{9f}\x{fffe}\x{ffff}]"
#: What only Python can judge.
_ODD_BODY = r"""
    time IS NULL OR needs IS NOT NULL OR strlen(log) > 100_000 OR NOT isfinite(seconds)
    OR NOT regexp_full_match(metrics::VARCHAR, '\{("[^"]*":-?[0-9][0-9.e+-]*,?)*\}')
"""
#: Each is a row's JSON, of which only the one part is filled in.
_STACK = as_json(
    codec.STACK, f"schema := {SCHEMA}", "time := ''", "route := ''", "outcome := 'pass'"
)
_KIND = as_json([*codec.KIND, "made_with"], "time := ''", "cell := ''", "axes := JSON '{}'")

#: A short cut past `rows_that_count`: a run that gave a verdict on every item of its check
#: replaces all earlier runs. Of rows that are alike in every field, the last stays.
_REPLACED = f"""
    WITH timed AS (
        SELECT line, cell, whole, key, run, flags, schema, {hash_of(FIELDS)} AS fields,
            outcome NOT IN {tuple(map(str, NO_VERDICT))} AS has_verdict,
            try_strptime(time, '%Y-%m-%dT%H:%M:%S.%fZ') AS moment,
            moment = max(moment) OVER (PARTITION BY cell, whole) AS is_newest
        FROM {{view}} WHERE {{cells}}
    ), clear AS (
        SELECT cell, whole FROM timed GROUP BY ALL
        HAVING count(moment) = count(*) AND min(schema) > 1 AND min(flags) = max(flags)
            AND min(run) FILTER (is_newest) = max(run) FILTER (is_newest)
            AND list_unique(list(key)) = list_unique(list(key) FILTER (is_newest AND has_verdict))
    )
    SELECT line FROM timed JOIN clear USING (cell, whole) WHERE NOT is_newest
    UNION ALL
    SELECT line FROM timed WHERE line NOT IN (SELECT max(line) FROM timed GROUP BY fields)
"""


def are_many(rows: RowSet) -> bool:
    return rows.count() > FEW_ROWS


class Table(RowSet):
    """`relation` has a column for each field, and `line`, a number for each row."""

    def __init__(self, db: Database, relation: str, wider: "Table | None" = None) -> None:
        self.db = db
        stack, kind = hash_of(["schema", *codec.STACK]), hash_of([*codec.KIND, "made_with"])
        keys = f"{NAME} AS name, {KEYS}, {stack} AS stack, {kind} AS kind"
        query = f"SELECT {_FIELDS}, line, {keys} FROM {relation}"
        self.view = db.create("VIEW", query)
        #: With the rows that were merged away or not selected.
        self._wider = wider
        #: A file that has just these rows and columns.
        self._file: Path | None = None

    @classmethod
    def of_file(cls, db: Database, file: Path) -> "Table":
        """For one that `as_file` gave."""
        table = cls(db, parquet.File(db, file).relation)
        table._file = file
        return table

    @classmethod
    def of(cls, db: Database, rows: RowSet) -> "Table":
        return rows if isinstance(rows, Table) else cls._of_rows(db, rows.rows())

    @classmethod
    def _of_rows(cls, db: Database, rows: Iterable[Row]) -> "Table":
        return cls.of_file(db, parquet.staged(db, [parquet.spooled(db, rows)]))

    @classmethod
    def checked(cls, db: Database, source: Source) -> "Table":
        """All its rows, in their order. Only `merged` leaves just those that count.

        Python reads the first row of each stack and kind, and those with an unusual body.
        If any has to be converted, or DuckDB fails, it reads them all, and names a bad one.
        """
        with contextlib.suppress(Unreadable):
            if isinstance(source, parquet.File):
                table = cls(db, source.relation)
            else:
                table = cls.of_file(db, source.staged())
            # DuckDB turns any JSON value into text.
            texts = [name for name in codec.OWN if column_types()[name] == "VARCHAR"]
            coerced = " OR ".join(f"json_valid({name})" for name in texts)
            secret = _holds(codec.OWN, _any_of())
            doubtful = f"{table._is_first} OR {coerced} OR {_ODD_BODY} OR {secret}"
            if not any(source.read_at(table.view, doubtful, codec.needs_converting)):
                return table
        return cls._of_rows(db, source.rows())

    @classmethod
    def joined(cls, tables: Sequence["Table"]) -> "Table":
        """The rows of each come after those of the one before."""
        if len(tables) == 1:
            return tables[0]
        queries, start = [], 0
        for table in tables:
            queries.append(f"SELECT {_FIELDS}, line + {start} AS line FROM {table.view}")
            start += table._end
        return cls(tables[0].db, f"({' UNION ALL '.join(queries)})")

    @functools.cached_property
    def _end(self) -> int:
        return int(self.db.one(f"SELECT coalesce(max(line), 0) + 1 FROM {self.view}"))

    @property
    def _is_first(self) -> str:
        """The condition for the first row of a stack or a kind."""
        return f"line IN (SELECT min(line) FROM {self.view} GROUP BY GROUPING SETS (stack, kind))"

    def where(self, condition: str) -> "Table":
        rows = f"(SELECT {_FIELDS}, line FROM {self.view} WHERE {condition})"
        return Table(self.db, rows, self._wider or self)

    def merged(self) -> "Table":
        """The rows that count."""
        cells = self._cells_with_reruns()
        if not cells:
            return self
        lines = self.db.create("TABLE", f"SELECT line FROM {self.view} LIMIT 0")
        for part in self._parts(_RUNS_AT_ONCE):
            query = _REPLACED.format(view=self.view, cells=f"{part} AND {is_among('cell', cells)}")
            self.db.all(f"INSERT INTO {lines} {query}")
        table = self.where(f"line NOT IN (FROM {lines})")
        replaced = []
        for rows, _ in table._read(table._cells_with_reruns(), "false", logs=True):
            kept = set(map(id, rows_that_count(list(rows.values()))))
            replaced += [line for line, row in rows.items() if id(row) not in kept]
        self.db.all(f"INSERT INTO {lines} SELECT unnest({array(replaced, 'BIGINT')})")
        return table

    def _cells_with_reruns(self) -> list[str]:
        cells = []
        for part in self._parts(_KEYS_AT_ONCE):
            query = f"SELECT cell FROM {self.view} WHERE {part} GROUP BY cell"
            cells += self.db.column(f"{query} HAVING NOT ({RAN_ONCE})")
        return cells

    def _parts(self, rows: int) -> list[str]:
        """Conditions that split the cells into parts of about this many rows."""
        count = self.count() // rows + 1
        return [f"hash(cell) % {count} = {number}" for number in range(count)]

    def merged_over(self, earlier: "Table") -> tuple["Table", "Table"]:
        """The rows of both that count, and those of `earlier` that no longer do."""
        both = Table.joined([self, earlier])
        merged = both.merged()
        lost = f"line >= {self._end} AND line NOT IN (SELECT line FROM {merged.view})"
        return merged, both.where(lost)

    def as_file(self) -> Path:
        return self._file or parquet.written(self.db, self.view)

    def cell_ids(self) -> list[str]:
        return list(self._cell_ids)

    @functools.cached_property
    def _cell_ids(self) -> list[str]:
        return self.db.column(f"SELECT DISTINCT cell FROM {self.view} ORDER BY cell")

    def count(self) -> int:
        return int(self.db.one(f"SELECT count(*) FROM {self.view}"))

    def case_times(self) -> CaseTimes:
        query = f"""
            SELECT name, CASE route WHEN '{COMMAND}' THEN origin END, case_hash, max(time)
            FROM {(self._wider or self).view} WHERE case_hash <> '' GROUP BY ALL
        """
        times: CaseTimes = {}
        for name, text, case_hash, time in self.db.all(query):
            origin = codec.origin_from(json.loads(text or "null"))
            key = name, origin.variant_of(COMMAND).command if origin else "", case_hash
            times[key] = max(time, times.get(key, ""))
        return times

    def narrowed(self, selection: Selection) -> "Table":
        conditions = []
        if selection.routes:
            conditions.append(is_among("route", selection.routes))
        if selection.cases:
            names = self.db.column(f"SELECT DISTINCT name FROM {self.view}")
            chosen = [name for name in names if selection.items_of(name) is not None]
            conditions.append(is_among("name", chosen))
        return self.where(" AND ".join(conditions)) if conditions else self

    def rows_of(self, cells: Sequence[str], *, logs: bool = True) -> Iterator[list[Row]]:
        for rows, _ in self._read(cells, "false", logs=logs):
            yield list(Outline.of(list(rows.values()), []).rows)

    def outlines(self, cells: Sequence[str]) -> Iterator[Outline]:
        for rows, passes in self._read(cells, IS_PLAIN_PASS, logs=False):
            yield Outline.of(list(rows.values()), passes)

    def public_passes(self, signs: Sequence[str]) -> str:
        """The condition for a plain pass with no secret, no control character and no such text."""
        pattern = f"{_any_of(*signs)}|{_CONTROLS}"
        firsts = self.db.create("TABLE", f"FROM {self.view} WHERE {self._is_first}")
        query = f"""
            SELECT line FROM {self.view} WHERE {_ODD_BODY} OR {_holds(codec.OWN, pattern)}
            OR stack IN (SELECT stack FROM {firsts} WHERE {_holds(codec.STACK, pattern)})
            OR kind IN (SELECT kind FROM {firsts} WHERE {_holds(codec.KIND, pattern)})
        """
        return f"{IS_PLAIN_PASS} AND line NOT IN (FROM {self.db.create('TABLE', query)})"

    def whole_outlines(self, cells: Sequence[str], is_pass: str) -> Iterator[Outline]:
        """With logs, and with what is their own of the passes that meet the condition."""
        texts = f"{as_json(codec.OWN)} AS own"
        rest = f"WHERE {is_pass} ORDER BY position, stack, kind"
        its_own = self._per_cell(cells, texts, self.view, rest)
        outlines = self._read(cells, is_pass, logs=True)
        for (rows, passes), records in zip(outlines, its_own, strict=True):
            own, filled = map(operator.itemgetter(1), records), []
            for some in passes:
                filled.append(some.with_own(list(itertools.islice(own, len(some.checks.order)))))
            yield Outline.of(list(rows.values()), filled)

    def _read(
        self, cells: Sequence[str], is_pass: str, *, logs: bool
    ) -> Iterator[tuple[dict[int, Row], list[Passes]]]:
        """For each cell, its passes by their stacks, and its other rows by their lines."""
        if not cells:
            return
        kinds = Kinds(self._kind_texts(is_pass).__getitem__)
        days = "[min(day) FILTER (is_pass), max(day) FILTER (is_pass)]" if logs else "NULL"
        groups = f"""(
            SELECT min(line) AS line, {days} AS days,
                list_sort(list(kind) FILTER (is_pass))::VARCHAR AS kinds
            FROM (SELECT *, nullif(time[:10], '') AS day, {is_pass} AS is_pass FROM {self.view})
            GROUP BY stack
        ) JOIN {self.view} USING (line)"""
        stacks = self._per_cell(cells, f"stack, {_STACK}, kinds, days", groups, "ORDER BY 1, 2")
        fields = as_json([*codec.KIND, *codec.BODY, "time", *(["log"] if logs else [])])
        rest = f"WHERE NOT ({is_pass}) ORDER BY 1, 2"
        others = self._per_cell(cells, f"line, stack, {fields}", self.view, rest)
        for its_stacks, its_others in zip(stacks, others, strict=True):
            values, passes, rows = {}, [], {}
            for _, stack, text, numbers, its_days in its_stacks:
                values[stack] = codec.stack_of(codec.decode_line(text))
                if numbers:
                    checks = kinds.checks(numbers.strip("[]"))
                    known_days = list(filter(None, its_days or ()))
                    passes.append(Passes.of(values[stack], checks, known_days, stack))
            for _, line, stack, text in its_others:
                rows[line] = codec.decode_in(values[stack], text)
            yield rows, passes

    def _kind_texts(self, is_pass: str) -> dict[int, bytes]:
        firsts = f"SELECT min(line) FROM {self.view} WHERE {is_pass} GROUP BY kind"
        return dict(self.db.all(f"SELECT kind, {_KIND} FROM {self.view} WHERE line IN ({firsts})"))

    def _per_cell(
        self, cells: Sequence[str], values: str, relation: str, rest: str
    ) -> Iterator[list[Any]]:
        """For each cell its records, which start with its `position`. `rest` must order them so."""
        wanted = f"SELECT * FROM unnest({array(cells)}) WITH ORDINALITY AS wanted(cell, position)"
        query = f"SELECT position, {values} FROM {relation} JOIN ({wanted}) USING (cell) {rest}"
        groups = itertools.groupby(self.db.each(query), operator.itemgetter(0))
        found, records = next(groups, (0, ()))
        for position in range(1, len(cells) + 1):
            if position == found:
                yield list(records)
                found, records = next(groups, (0, ()))
            else:
                yield []


def _any_of(*texts: str) -> str:
    """A pattern for these, and for whatever may be a secret."""
    patterns = []
    for text in (*signs_of_secrets(), *texts):
        patterns.append(re.sub(r"\W", lambda match: f"\\x{{{ord(match[0]):x}}}", text))
    return "|".join(patterns)


def _holds(names: Iterable[str], pattern: str) -> str:
    """The condition that one of the fields may hold the pattern. In JSON, an escape may hide it."""
    tests, or_escape = [], quoted(pattern + r"|\\")
    for name in names:
        kind = column_types()[name]
        if kind == "VARCHAR":
            tests.append(f'regexp_matches("{name}", {quoted(pattern)})')
        elif kind == "JSON":
            tests.append(f'regexp_matches("{name}"::VARCHAR, {or_escape})')
        elif kind == "VARCHAR[]":
            tests.append(f'regexp_matches(to_json("{name}")::VARCHAR, {or_escape})')
    return " OR ".join(tests)
