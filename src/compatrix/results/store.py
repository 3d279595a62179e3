"""Every row of every run, in SQLite."""

import contextlib
import itertools
import json
import logging
import operator
import sqlite3
import tempfile
import threading
import time
import weakref
import zlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from compatrix.errors import InputError, MachineError
from compatrix.model.keys import case_of
from compatrix.model.row import Row
from compatrix.results import records
from compatrix.results.codec import BadRow, Lines
from compatrix.results.outline import Outline, Passes
from compatrix.results.records import Reads as Reads
from compatrix.results.rowset import RowSet
from compatrix.results.variants import have_one_variant
from compatrix.system.files import write_atomic

#: For each case, the words after `--` that made it, and a hash of it: the time of the newest row.
CaseTimes = dict[tuple[str, str, str], str]

FORMAT = 4
FILE = "results.sqlite"
#: What SQLite adds to that name for the files that it keeps beside it.
SUFFIXES = ("", "-wal", "-shm", "-journal")

_OF_CELL = "latest AND cell = ?"
_RETIRE = f"UPDATE rows SET latest = 0 WHERE {_OF_CELL} AND kind IN (SELECT id FROM kinds WHERE "
_RETIRE_CHECK = _RETIRE + "whole = ? AND variant = ?)"
_RETIRE_ITEM = _RETIRE + "key IN (?, ?) AND variant = ?)"
_RETIRE_ROW = "UPDATE rows SET latest = 0 WHERE id = ?"
_DELETE_ROW = "DELETE FROM rows WHERE id = ?"
_BY_KEY = "ORDER BY key, variant"
_WITH_KINDS = "rows CROSS JOIN kinds ON kinds.id = kind"
# It steps from cell to cell in the index, where DISTINCT would visit every row.
_CELLS = """
    WITH RECURSIVE cells (id) AS (
        SELECT min(cell) FROM rows WHERE latest UNION ALL
        SELECT (SELECT min(cell) FROM rows WHERE latest AND cell > cells.id) FROM cells
        WHERE id IS NOT NULL
    )
    SELECT id FROM cells WHERE id IS NOT NULL
"""
#: Four times the default, which halves the time that a large merge takes to write.
_PAGE_BYTES = 2**14
_checked: set[Path] = set()


class _Damaged(MachineError):
    pass


class Store(RowSet):
    """The rows of an `--out` folder: the latest of each check, and all that they replaced.

    It is safe to share between threads, and between runs. With `create=False` it only reads.
    Without a folder it is a temporary one, which is how files of rows are read.
    """

    def __init__(self, out: Path | None = None, *, create: bool = True) -> None:
        self._lock = threading.RLock()
        #: Rows that were merged away still show which version of their case is the newest.
        self._dropped: CaseTimes = {}
        if out is None:
            self.path = Path(tempfile.gettempdir())
            self._use("")
            self._create_tables()
            return
        self.path = out / FILE
        if create:
            _make_folder(out)
        elif not self.path.exists():
            raise InputError(f"{out}: no results here yet; `compatrix run` makes them")
        try:
            self._connect(writing=create)
        except _Damaged:
            if not create:
                raise
            self._rebuild()

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._db.close()

    def add(self, rows: Sequence[Row], reads: Reads = None) -> None:
        """Save rows, all or none. They replace every earlier row of their checks, items too."""
        self.restore([(row, reads) for row in rows])

    def add_items(self, rows: Sequence[Row], reads: Reads = None) -> None:
        """Save the rows of some items, and keep the others'. A row of no item is left out."""
        with self.transaction():
            for row in rows:
                if row.check == row.check.whole:
                    continue
                cell, kind, _, values = self._records.pack(row, reads)
                self._db.execute(_RETIRE_ITEM, (cell, kind.whole[0], *kind.key))
                self._db.execute(records.INSERT, values)

    def restore(self, rows: Sequence[tuple[Row, Reads]]) -> None:
        """As `add`, for rows that each come with their own reads."""
        with self.transaction():
            packed = list(itertools.starmap(self._records.pack, rows))
            checks = {(cell, *kind.whole) for cell, kind, _, _ in packed}
            stored = set(filter(self._has, {cell for cell, _, _ in checks}))
            self._db.executemany(_RETIRE_CHECK, [one for one in checks if one[0] in stored])
            numbers: dict[object, int] = {}
            for cell, kind, _, values in packed:
                # Of several rows with one key, the last is the latest.
                if (cell, kind.key) in numbers:
                    self._db.execute(_RETIRE_ROW, (numbers[cell, kind.key],))
                numbers[cell, kind.key] = self._db.execute(records.INSERT, values).lastrowid or 0

    def _insert(self, row: Row, reads: Reads, *, latest: bool) -> None:
        number = self._db.execute(records.INSERT, self._records.pack(row, reads)[-1]).lastrowid
        if not latest:
            self._db.execute(_RETIRE_ROW, (number,))

    def append(self, lines: Lines) -> set[str]:
        """Save rows, and replace none. Returns the cells that `settle` must see."""
        unsettled = set()
        with self.transaction():
            packed = lines.each(self._records.pack_line)
            for cell, group in itertools.groupby(packed, operator.itemgetter(0)):
                runs = _Runs()
                is_new = cell not in unsettled and not self._has(cell)
                self._db.executemany(records.INSERT, map(runs.note, group))
                if not (is_new and runs.are_single):
                    unsettled.add(cell)
        return unsettled

    def last_number(self) -> int:
        with self._guarded():
            return self._db.execute("SELECT max(id) FROM rows").fetchone()[0] or 0

    def settle(
        self, cell: str, since: int, choose: Callable[[list[Row], list[Row]], list[Row]]
    ) -> None:
        """Of a cell's rows up to the number `since` and those after, `choose` gives the latest."""
        query = f"SELECT rows.id, {_columns(True)} FROM {_WITH_KINDS} WHERE {_OF_CELL} {_BY_KEY}"
        with self.transaction():
            found = self._db.execute(query, (cell,)).fetchall()
            rows = {number: self._records.unpack(record) for number, *record in found}
            stored = [row for number, row in rows.items() if number <= since]
            arrived = [row for number, row in rows.items() if number > since]
            chosen = choose(stored, arrived)
            kept = set(map(id, chosen))
            for number, row in rows.items():
                if id(row) in kept:
                    kept.remove(id(row))
                else:
                    self._db.execute(_RETIRE_ROW if number <= since else _DELETE_ROW, (number,))
                    note_time(self._dropped, row)
            for row in chosen:
                if id(row) in kept:
                    self._insert(row, None, latest=True)

    def set_known(self, row: Row) -> None:
        """Follow an edit of `known` without running the check again."""
        kinds = "SELECT id FROM kinds WHERE key = ? AND variant = ?"
        query = f"SELECT id, {_columns(False)} FROM rows WHERE {_OF_CELL} AND kind IN ({kinds})"
        values = row.cell, records.key_text(row.check), records.variant_text(row.variant)
        with self.transaction():
            for number, *record in self._db.execute(query, values).fetchall():
                stored = replace(self._records.unpack(record), known=row.known, link=row.link)
                stored.sketch = row.sketch
                _, kind, _, _ = self._records.pack(stored)
                self._db.execute("UPDATE rows SET kind = ? WHERE id = ?", (kind.number, number))

    def rows(
        self, cells: Collection[str] | None = None, *, logs: bool = True, history: bool = False
    ) -> Iterator[Row]:
        """The latest row of each check, cell by cell; with `history`, every row, oldest first."""
        order = "ORDER BY rows.id" if history else "WHERE latest ORDER BY cell, key, variant"
        query = f"SELECT cell, {_columns(logs)} FROM {_WITH_KINDS} {order}"
        with self._guarded():
            for cell, *record in self._db.execute(query):
                if cells is None or cell in cells:
                    yield self._records.unpack(record)

    def _has(self, cell: str) -> bool:
        return bool(self._db.execute(f"SELECT 1 FROM rows WHERE {_OF_CELL}", (cell,)).fetchone())

    def cell_ids(self) -> list[str]:
        with self._guarded():
            return [cell for (cell,) in self._db.execute(_CELLS)]

    def narrowed(self, cells: Collection[str], *_: object, **__: object) -> "Store":
        return self

    def rows_in(self, cell: str, *, logs: bool = True) -> list[Row]:
        """A cell's latest rows, in the order of their keys."""
        query = f"SELECT {_columns(logs)} FROM {_WITH_KINDS} WHERE {_OF_CELL} {_BY_KEY}"
        with self._guarded():
            return list(map(self._records.unpack, self._db.execute(query, (cell,)).fetchall()))

    def outline_of(self, cell: str, *, logs: bool = False) -> Outline:
        """Without `logs`, only the index is read of the plain passes."""
        with self._guarded():
            rows, passes = self._with_own_parts(cell) if logs else self._from_index(cell)
        rows += [some.row for some in passes]
        if not have_one_variant(rows):
            # A table renames such rows to tell them apart.
            return Outline(self.rows_in(cell, logs=logs))
        passes.sort(key=lambda some: some.row.check)
        return Outline(sorted(rows, key=lambda row: row.check), passes)

    def _from_index(self, cell: str) -> tuple[list[Row], list[Passes]]:
        own = f"FROM rows WHERE {_OF_CELL} AND plain_pass = ?"
        found = self._db.execute(f"SELECT {_columns(False)} {own}", (cell, 0)).fetchall()
        query = f"SELECT stack, group_concat(kind) {own} GROUP BY stack"
        passes = []
        for stack, kinds in self._db.execute(query, (cell, 1)).fetchall():
            checks = self._records.checks(kinds)
            first = self._records.unpack((stack, checks.numbers[0], b"{}", "", ""))
            passes.append(Passes(first, checks))
        return list(map(self._records.unpack, found)), passes

    def _with_own_parts(self, cell: str) -> tuple[list[Row], list[Passes]]:
        query = (
            f"SELECT {_columns(True)}, plain_pass AND typeof(log) = 'text' "
            f"FROM rows WHERE {_OF_CELL}"
        )
        rows, passes = [], []
        by_stack: dict[int, dict[int, Any]] = defaultdict(dict)
        for record in self._db.execute(query, (cell,)).fetchall():
            if record[-1]:
                by_stack[record[0]][record[1]] = record
            else:
                rows.append(self._records.unpack(record[:-1]))
        for by_kind in by_stack.values():
            checks = self._records.checks(",".join(map(str, by_kind)))
            found = list(map(by_kind.__getitem__, checks.numbers))
            _, _, bodies, times, logs, _ = zip(*found, strict=True)
            own = list(map(msgspec.Raw, bodies[1:])), times[1:], logs[1:]
            passes.append(Passes(self._records.unpack(found[0][:-1]), checks, *own))
        return rows, passes

    def first_in(self, cell: str) -> Row | None:
        query = f"SELECT {_columns(False)} FROM rows WHERE {_OF_CELL} LIMIT 1"
        with self._guarded():
            record = self._db.execute(query, (cell,)).fetchone()
            return self._records.unpack(record) if record else None

    def of_cell(self, cell: str) -> list[tuple[Row, Reads]]:
        """For the runner: a cell's latest rows, each with the other files that it read."""
        query = f"SELECT reads, {_columns(True)} FROM {_WITH_KINDS} WHERE {_OF_CELL} ORDER BY key"
        found = []
        with self._guarded():
            for reads, *record in self._db.execute(query, (cell,)).fetchall():
                row = self._records.unpack(record)
                # The runner decides for itself what is current.
                row.out_of_date = None
                found.append((row, self._records.reads(reads)))
        return found

    def case_times(self) -> CaseTimes:
        newest = "SELECT kind, max(time) AS time FROM rows WHERE latest GROUP BY kind"
        query = (
            f"SELECT name, command, case_hash, max(time) FROM ({newest}) JOIN kinds ON id = kind "
            "WHERE case_hash IS NOT NULL GROUP BY 1, 2, 3"
        )
        with self._guarded():
            times = dict(self._dropped)
            for record in self._db.execute(query):
                times[record[:3]] = max(record[3], times.get(record[:3], ""))
            return times

    def add_pass(self, key: str, data: Mapping[str, Any]) -> None:
        """Keep what a passing step used, so that other cells can reuse it."""
        with self.transaction():
            self._db.execute(
                "INSERT INTO passes (key, data) VALUES (?, ?)", (key, json.dumps(data))
            )

    def passes(self, key: str) -> list[dict[str, Any]]:
        with self._guarded():
            found = self._db.execute("SELECT data FROM passes WHERE key = ?", (key,)).fetchall()
            return [json.loads(data) for (data,) in found]

    def forget_passes(self, key: str) -> None:
        with self.transaction():
            self._db.execute("DELETE FROM passes WHERE key = ?", (key,))

    @contextlib.contextmanager
    def transaction(self) -> Iterator[None]:
        """All that is saved inside it, or none. An inner one joins the outer."""
        with self._guarded():
            if self._db.in_transaction:
                yield
                return
            self._db.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._db.execute("COMMIT")
            except BaseException:
                self._records.forget()
                if self._db.in_transaction:
                    self._db.execute("ROLLBACK")
                raise

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.OperationalError as error:
                raise MachineError(f"{self.path}: {error}") from None
            except (sqlite3.DatabaseError, zlib.error, json.JSONDecodeError, BadRow) as error:
                raise _Damaged(
                    f"{self.path} is damaged ({error}); `compatrix run` saves what it can of it"
                ) from None

    def _connect(self, *, writing: bool) -> None:
        with self._guarded():
            self._use(self.path)
            version = self._version()
            if version > FORMAT:
                raise InputError(
                    f"{self.path}: store format {version} is newer than this compatrix reads "
                    f"({FORMAT}); upgrade compatrix"
                )
            if writing and self.path not in _checked:
                if self._db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                    raise sqlite3.DatabaseError("it fails SQLite's integrity check")
                _checked.add(self.path)
            if version == 0:
                self._create_tables()
            if 0 < version < FORMAT:
                if not writing:
                    self._switch_to_copy()
                self._upgrade()
            self._db.execute("PRAGMA synchronous = NORMAL")

    def _use(self, path: Path | str) -> None:
        """The empty name is a temporary file that SQLite removes."""
        self._db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
        self._records = records.Records(self._db, compress=bool(path))
        weakref.finalize(self, self._db.close).atexit = False

    def _version(self) -> int:
        return int(self._db.execute("PRAGMA user_version").fetchone()[0])

    def _create_tables(self) -> None:
        self._db.execute(f"PRAGMA page_size = {_PAGE_BYTES}")
        # Switching the journal does not wait for another run that is doing the same.
        for _ in range(100):
            with contextlib.suppress(sqlite3.OperationalError):
                self._db.execute("PRAGMA journal_mode = WAL")
                break
            time.sleep(0.01)
        with self.transaction():
            if self._version() == 0:
                for statement in (*records.ROW_TABLES, *records.OTHER_TABLES):
                    self._db.execute(statement)
                self._db.execute(f"PRAGMA user_version = {FORMAT}")

    def _switch_to_copy(self) -> None:
        """Reading an older store must leave it as the compatrix that wrote it can open it."""
        with contextlib.closing(self._db) as original:
            self._use("")
            original.backup(self._db)

    def _upgrade(self) -> None:
        with self.transaction():
            version = self._version()
            # Another run may have done it meanwhile.
            if version == FORMAT:
                return
            self._db.execute("DROP INDEX by_check")
            self._db.execute("ALTER TABLE rows RENAME TO old_rows")
            for statement in records.ROW_TABLES:
                self._db.execute(statement)
            for record in self._named("SELECT * FROM old_rows ORDER BY id"):
                self._insert(*self._records.of_any_format(record), latest=record["latest"])
            self._db.execute("DROP TABLE old_rows")
            if version == 1:
                # It recorded them by rules that no longer vouch for them.
                self._db.execute("DELETE FROM passes")
            self._db.execute(f"PRAGMA user_version = {FORMAT}")

    def _named(self, query: str, *values: object) -> Iterator[dict[str, Any]]:
        cursor = self._db.execute(query, values)
        names = [column[0] for column in cursor.description]
        for record in cursor:
            yield dict(zip(names, record, strict=True))

    def _rebuild(self) -> None:
        """Start a new file with every row that can still be read, and keep the old one."""
        saved = []
        with contextlib.suppress(MachineError), self._guarded():
            for (number,) in self._db.execute("SELECT id FROM rows ORDER BY id"):
                with contextlib.suppress(MachineError, TypeError, ValueError), self._guarded():
                    (record,) = self._named("SELECT * FROM rows WHERE id = ?", number)
                    saved.append((record["latest"], *self._records.of_any_format(record)))
        self._db.close()
        aside = self.path.with_name(f"damaged-{time.time_ns()}.sqlite")
        for suffix in SUFFIXES:
            with contextlib.suppress(FileNotFoundError):
                Path(f"{self.path}{suffix}").rename(f"{aside}{suffix}")
        self._connect(writing=True)
        with self.transaction():
            # A row that was replaced stays so, even if its successor is lost.
            for latest, row, reads in saved:
                self._insert(row, reads, latest=latest)
        message = f"{self.path} is damaged: kept it as {aside.name}, and saved {len(saved)} rows"
        logging.getLogger("compatrix").warning(message)


def note_time(times: CaseTimes, row: Row) -> None:
    if row.case_hash:
        key = case_of(row.case), row.variant.command, row.case_hash
        times[key] = max(row.time, times.get(key, ""))


class _Runs:
    """Of some rows of one cell."""

    def __init__(self) -> None:
        self._kinds: list[records.SavedKind] = []
        self._runs: set[tuple[str, str | None, str]] = set()

    def note(self, row: records.Packed) -> tuple[Any, ...]:
        """Returns its values for `INSERT`."""
        _, kind, lock, values = row
        self._kinds.append(kind)
        self._runs.add((kind.run, lock, values[4]))
        return values

    @property
    def are_single(self) -> bool:
        """Whether each check has one row, or one for each item of one run. Then all count."""
        keys, wholes = {kind.key for kind in self._kinds}, {kind.whole for kind in self._kinds}
        return len(keys) == len(self._kinds) and len(wholes) == len(self._runs)


def _columns(logs: bool) -> str:
    """What `Records.unpack` takes."""
    return "stack, kind, body, time, " + ("log" if logs else "''")


def _make_folder(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    # Any other folder is the user's choice, and may hold what they commit.
    for folder in (out, *out.parents):
        if folder.name == ".compatrix" and not (folder / ".gitignore").exists():
            write_atomic(folder / ".gitignore", "# Written by compatrix.\n*\n")
