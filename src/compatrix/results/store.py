"""Every row of every run, in SQLite."""

import contextlib
import json
import logging
import os
import sqlite3
import threading
import time
import weakref
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from compatrix.errors import InputError, MachineError
from compatrix.model.origin import DEFAULT_OUT
from compatrix.model.row import Row
from compatrix.results import parquet, records
from compatrix.results.codec import BadRow
from compatrix.results.database import Database
from compatrix.results.outline import Outline, Passes
from compatrix.results.records import Reads as Reads
from compatrix.results.rowset import CaseTimes, Joined, RowSet
from compatrix.results.table import Table
from compatrix.system.files import write_atomic

FORMAT = 6
FILE = "results.sqlite"
#: What SQLite adds to that name for the files that it keeps beside it.
SUFFIXES = ("", "-wal", "-shm", "-journal")

_OF_CELL = "latest AND cell = ?"
_RETIRE = f"UPDATE rows SET latest = 0 WHERE {_OF_CELL} AND kind IN (SELECT id FROM kinds WHERE "
_RETIRE_CHECK = _RETIRE + "whole = ? AND variant = ?)"
_RETIRE_ITEM = _RETIRE + "key IN (?, ?) AND variant = ?)"
_RETIRE_ROW = "UPDATE rows SET latest = 0 WHERE id = ?"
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
_PIECE_BYTES = 2**24
_checked: set[Path] = set()


class _Damaged(MachineError):
    pass


class Store(RowSet):
    """The rows of an `--out` folder: the latest of each check, and all that they replaced.

    It is safe to share between threads, and between runs. With `create=False` it only reads.

    A cell is either in the table `rows`, or in the Parquet that a large merge left. As a RowSet
    the store has only the former, and `with_merged` has both.
    """

    def __init__(self, out: Path, *, create: bool = True) -> None:
        self._lock = threading.RLock()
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
        if create:
            self._add_working_folder(Path.cwd())
        with self._guarded():
            if not create:
                # So that all that it reads is of one moment, though a run may be writing.
                self._db.execute("BEGIN")
            paths = self._db.execute("SELECT path FROM working_folders").fetchall()
        self.working_folders = [(out.resolve() / os.fsdecode(path)).resolve() for (path,) in paths]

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
            self._unpack_merged()
            for row in rows:
                if row.check != row.check.whole:
                    keys = records.key_text(row.check.whole), records.key_text(row.check)
                    variant = records.variant_text(row.variant)
                    self._db.execute(_RETIRE_ITEM, (row.cell, *keys, variant))
                    self._records.insert(row, reads)

    def restore(self, rows: Sequence[tuple[Row, Reads]]) -> None:
        """As `add`, for rows that each come with their own reads."""
        keys = [row.key for row, _ in rows]
        # Of several rows with one key, the last is the latest.
        last = {key: position for position, key in enumerate(keys)}
        with self.transaction():
            self._unpack_merged()
            for cell, check, variant in {key.whole for key in last}:
                values = cell, records.key_text(check), records.variant_text(variant)
                self._db.execute(_RETIRE_CHECK, values)
            for position, (row, reads) in enumerate(rows):
                self._records.insert(row, reads, latest=last[keys[position]] == position)

    def numbered_rows(self, cell: str, *, logs: bool = True) -> dict[int, Row]:
        """A cell's latest rows, in the order of their keys."""
        query = f"SELECT rows.id, {_columns(logs)} FROM {_WITH_KINDS} WHERE {_OF_CELL} {_BY_KEY}"
        with self._guarded():
            found = self._db.execute(query, (cell,)).fetchall()
            return {record[0]: self._records.unpack(record[1:]) for record in found}

    def exchange(self, retired: Iterable[int], rows: Iterable[Row]) -> None:
        """Retire the rows with these numbers, and save others."""
        with self.transaction():
            self._db.executemany(_RETIRE_ROW, zip(retired))
            for row in rows:
                self._records.insert(row, None)

    def merged(self, db: Database) -> Table | None:
        files = self._merged_files(db, latest=True)
        return Table.of_file(db, files[0]) if files else None

    def with_merged(self, db: Database) -> RowSet:
        merged = self.merged(db)
        if merged is None:
            return self
        rows = Joined(self, merged) if self.cell_ids() else merged
        rows.working_folders = self.working_folders
        return rows

    def keep_merged(self, file: Path, *, latest: bool) -> None:
        """A Parquet file of the rows that count, in place of the last, or of some that did."""
        with self.transaction(), file.open("rb") as stream:
            if latest:
                self._db.execute("DELETE FROM merged WHERE latest")
            (number,) = self._db.execute("SELECT coalesce(max(file), 0) + 1 FROM merged").fetchone()
            while piece := stream.read(_PIECE_BYTES):
                values = number, latest, piece
                self._db.execute("INSERT INTO merged VALUES (NULL, ?, ?, ?)", values)

    def _merged_files(self, db: Database, *, latest: bool) -> list[Path]:
        files: dict[int, Path] = {}
        query = "SELECT file, data FROM merged WHERE latest = ? ORDER BY id"
        with self._guarded():
            for number, piece in self._db.execute(query, (latest,)):
                if number not in files:
                    files[number] = db.new_file()
                with files[number].open("ab") as stream:
                    stream.write(piece)
        return list(files.values())

    def _unpack_merged(self) -> None:
        """A run replaces single checks, which Parquet does not allow."""
        with self._guarded():
            if not self._db.execute("SELECT 1 FROM merged WHERE latest").fetchone():
                return
        with self.transaction(), Database() as db:
            for file in self._merged_files(db, latest=True):
                self.exchange((), parquet.File(db, file).rows())
            self._db.execute("DELETE FROM merged WHERE latest")

    def set_known(self, row: Row) -> None:
        """Follow an edit of `known` without running the check again."""
        kinds = "SELECT id FROM kinds WHERE key = ? AND variant = ?"
        query = f"SELECT id, {_columns(False)} FROM rows WHERE {_OF_CELL} AND kind IN ({kinds})"
        values = row.cell, records.key_text(row.check), records.variant_text(row.variant)
        with self.transaction():
            for number, *record in self._db.execute(query, values).fetchall():
                stored = replace(self._records.unpack(record), known=row.known, link=row.link)
                stored.sketch = row.sketch
                kind = self._records.save_kind(stored)
                self._db.execute("UPDATE rows SET kind = ? WHERE id = ?", (kind.number, number))

    def history(self, db: Database) -> Iterator[Row]:
        """Every row that was ever stored. Of one check, the oldest comes first."""
        for latest in (False, True):
            for file in self._merged_files(db, latest=latest):
                yield from parquet.File(db, file).rows()
        with self._guarded():
            for record in self._db.execute(f"SELECT {_columns(True)} FROM rows ORDER BY id"):
                yield self._records.unpack(record)

    def cell_ids(self) -> list[str]:
        with self._guarded():
            return [cell for (cell,) in self._db.execute(_CELLS)]

    def count(self) -> int:
        with self._guarded():
            return int(self._db.execute("SELECT count(*) FROM rows WHERE latest").fetchone()[0])

    def rows_of(self, cells: Sequence[str], *, logs: bool = True) -> Iterator[list[Row]]:
        for cell in cells:
            yield list(self.numbered_rows(cell, logs=logs).values())

    def outlines(self, cells: Sequence[str]) -> Iterator[Outline]:
        """Of the plain passes, only the index is read."""
        where = f"FROM rows WHERE {_OF_CELL} AND plain_pass ="
        others = f"SELECT {_columns(False)} {where} 0"
        grouped = f"SELECT stack, group_concat(kind) {where} 1 GROUP BY stack"
        for cell in cells:
            with self._guarded():
                rows = list(map(self._records.unpack, self._db.execute(others, (cell,)).fetchall()))
                passes = []
                for stack, kinds in self._db.execute(grouped, (cell,)).fetchall():
                    checks = self._records.kinds.checks(kinds)
                    passes.append(Passes.of(self._records.stack(stack), checks))
            yield Outline.of(rows, passes)

    def of_cell(self, cell: str) -> list[tuple[Row, Reads]]:
        """For the runner: a cell's latest rows, each with the other files that it read."""
        query = f"SELECT reads, {_columns(True)} FROM {_WITH_KINDS} WHERE {_OF_CELL} ORDER BY key"
        found = []
        self._unpack_merged()
        with self._guarded():
            for reads, *record in self._db.execute(query, (cell,)).fetchall():
                row = self._records.unpack(record)
                # The runner decides for itself what is current.
                row.out_of_date = None
                found.append((row, self._records.reads(reads)))
        return found

    def case_hashes(self) -> list[tuple[str, str, str]]:
        query = "SELECT DISTINCT name, command, case_hash FROM kinds WHERE case_hash IS NOT NULL"
        with self._guarded():
            return self._db.execute(query).fetchall()

    def case_times(self) -> CaseTimes:
        newest = "SELECT kind, max(time) AS time FROM rows WHERE latest GROUP BY kind"
        query = (
            f"SELECT name, command, case_hash, max(time) FROM ({newest}) JOIN kinds ON id = kind "
            "WHERE case_hash IS NOT NULL GROUP BY 1, 2, 3"
        )
        with self._guarded():
            return {record[:3]: record[3] for record in self._db.execute(query)}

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

    def _add_working_folder(self, folder: Path) -> None:
        """A store that lies inside the folder moves with it, so then the path is relative."""
        out = self.path.parent.resolve()
        path = os.fsencode(os.path.relpath(folder, out) if out.is_relative_to(folder) else folder)
        with self.transaction():
            self._db.execute("INSERT OR IGNORE INTO working_folders VALUES (?)", (path,))

    def _use(self, path: Path | str) -> None:
        """The empty name is a temporary file that SQLite removes."""
        self._db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
        self._records = records.Records(self._db)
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
            if version < 4:
                self._rewrite_rows()
            if version == 1:
                # It recorded them by rules that no longer vouch for them.
                self._db.execute("DELETE FROM passes")
            if version < 5:
                self._db.execute(records.MERGED_TABLE)
            self._db.execute(records.FOLDERS_TABLE)
            out = self.path.parent.resolve()
            if out.name == DEFAULT_OUT.name:
                self._add_working_folder(out.parent)
            self._db.execute(f"PRAGMA user_version = {FORMAT}")

    def _rewrite_rows(self) -> None:
        self._db.execute("DROP INDEX by_check")
        self._db.execute("ALTER TABLE rows RENAME TO old_rows")
        for statement in records.ROW_TABLES:
            self._db.execute(statement)
        for record in self._named("SELECT * FROM old_rows ORDER BY id"):
            self._records.insert(*self._records.of_any_format(record), latest=record["latest"])
        self._db.execute("DROP TABLE old_rows")

    def _named(self, query: str, *values: object) -> Iterator[dict[str, Any]]:
        cursor = self._db.execute(query, values)
        names = [column[0] for column in cursor.description]
        for record in cursor:
            yield dict(zip(names, record, strict=True))

    def _rebuild(self) -> None:
        """Start a new file with every row that can still be read, and keep the old one."""
        saved, pieces = [], []
        with contextlib.suppress(MachineError), self._guarded():
            pieces = self._db.execute("SELECT * FROM merged").fetchall()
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
                self._records.insert(row, reads, latest=latest)
            self._db.executemany("INSERT INTO merged VALUES (?, ?, ?, ?)", pieces)
        message = f"{self.path} is damaged: kept it as {aside.name}, and saved {len(saved)} rows"
        logging.getLogger("compatrix").warning(message)


def _columns(logs: bool) -> str:
    """What `Records.unpack` takes."""
    return "stack, kind, body, time, " + ("log" if logs else "''")


def _make_folder(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    # Any other folder is the user's choice, and may hold what they commit.
    for folder in (out, *out.parents):
        if folder.name == ".compatrix" and not (folder / ".gitignore").exists():
            write_atomic(folder / ".gitignore", "# Written by compatrix.\n*\n")
