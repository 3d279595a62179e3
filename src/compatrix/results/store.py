"""Every row of every run, in SQLite."""

import contextlib
import json
import logging
import sqlite3
import threading
import time
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from compatrix.errors import InputError, MachineError
from compatrix.model.keys import RowKey
from compatrix.model.row import Row
from compatrix.results import codec, records
from compatrix.results.codec import BadRow
from compatrix.results.migration import from_store_1
from compatrix.results.records import Reads as Reads
from compatrix.results.records import key_text, variant_texts
from compatrix.results.rowset import CaseTimes, RowSet
from compatrix.system.files import write_atomic

FORMAT = 3
FILE = "results.sqlite"
#: What SQLite adds to that name for the files that it keeps beside it.
SUFFIXES = ("", "-wal", "-shm", "-journal")

# The range finds NAME and NAME::ITEM in the index, since ";" is the character after ":".
_RETIRE = (
    "UPDATE rows SET latest = 0 "
    "WHERE latest AND cell = ?1 AND key >= ?2 AND key < ?2 || ';' "
    "AND whole = ?3 AND variant = ?4"
)
# It steps from cell to cell in the index, where DISTINCT would visit every row.
_CELLS = """
    WITH RECURSIVE cells (id) AS (
        SELECT min(cell) FROM rows WHERE latest UNION ALL
        SELECT (SELECT min(cell) FROM rows WHERE latest AND cell > cells.id) FROM cells
        WHERE id IS NOT NULL
    )
    SELECT id FROM cells WHERE id IS NOT NULL
"""
_OF_ROW = "latest AND cell = ? AND variant = ?"
_checked: set[Path] = set()


class _Damaged(MachineError):
    pass


class Store(RowSet):
    """The rows of an `--out` folder: the latest of each check, and all that they replaced.

    It is safe to share between threads, and between runs. With `create=False` it only reads.
    """

    def __init__(self, out: Path, *, create: bool = True) -> None:
        self.path = out / FILE
        self._lock = threading.RLock()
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
        retire = f"UPDATE rows SET latest = 0 WHERE {_OF_ROW} AND key IN (?, ?)"
        with self.transaction():
            for row in rows:
                if row.check == row.check.whole:
                    continue
                keys = key_text(row.check), key_text(row.check.whole)
                self._db.execute(retire, (*_place_of(row), *keys))
                self._db.execute(records.INSERT, self._records.pack(row, row.check, reads, True))

    def restore(self, rows: Sequence[tuple[Row, Reads]]) -> None:
        """As `add`, for rows that each come with their own reads."""
        keys = [row.key for row, _ in rows]
        # Of several rows with one key, the last is the latest.
        last: dict[str, dict[RowKey, int]] = defaultdict(dict)
        for position, key in enumerate(keys):
            last[key.cell][key] = position
        with self.transaction():
            for cell, its_keys in last.items():
                self._retire(cell, its_keys)
            values = []
            for position, (row, reads) in enumerate(rows):
                key = keys[position]
                latest = last[key.cell][key] == position
                values.append(self._records.pack(row, key.check, reads, latest))
            self._db.executemany(records.INSERT, values)

    def _retire(self, cell: str, keys: Collection[RowKey]) -> None:
        if self._db.execute("SELECT 1 FROM rows WHERE latest AND cell = ?", (cell,)).fetchone():
            for _, check, variant in {key.whole for key in keys}:
                values = (cell, check.case, key_text(check), variant_texts(variant)[0])
                self._db.execute(_RETIRE, values)

    def set_known(self, row: Row) -> None:
        """Follow an edit of `known` without running the check again."""
        query = f"SELECT id, stack, body FROM rows WHERE {_OF_ROW} AND key = ?"
        with self.transaction():
            found = self._db.execute(query, (*_place_of(row), key_text(row.check))).fetchall()
            for number, stack, body in found:
                stored = self._records.unpack(stack, body, "")
                stored.known, stored.link = row.known, row.link
                update = "UPDATE rows SET body = ? WHERE id = ?"
                self._db.execute(update, (codec.encode_body(stored), number))

    def rows(
        self, cells: Collection[str] | None = None, *, logs: bool = True, history: bool = False
    ) -> Iterator[Row]:
        """The latest row of each check, cell by cell; with `history`, every row, oldest first."""
        order = "ORDER BY id" if history else "WHERE latest ORDER BY cell, key, variant"
        with self._guarded():
            for cell, *record in self._db.execute(
                f"SELECT cell, {_columns(logs)} FROM rows {order}"
            ):
                if cells is None or cell in cells:
                    yield self._records.unpack(*record)

    def cell_ids(self) -> list[str]:
        with self._guarded():
            return [cell for (cell,) in self._db.execute(_CELLS)]

    def rows_in(self, cell: str, *, logs: bool = True) -> list[Row]:
        """A cell's latest rows, in the order of their keys."""
        query = f"SELECT {_columns(logs)} FROM rows WHERE latest AND cell = ? ORDER BY key, variant"
        with self._guarded():
            return self._records.unpack_all(self._db.execute(query, (cell,)).fetchall())

    def first_in(self, cell: str) -> Row | None:
        query = f"SELECT {_columns(False)} FROM rows WHERE latest AND cell = ? LIMIT 1"
        with self._guarded():
            record = self._db.execute(query, (cell,)).fetchone()
            return self._records.unpack(*record) if record else None

    def of_cell(self, cell: str) -> list[tuple[Row, Reads]]:
        """For the runner: a cell's latest rows, each with the other files that it read."""
        query = f"SELECT reads, {_columns(True)} FROM rows WHERE latest AND cell = ?"
        found = []
        with self._guarded():
            for reads, *record in self._db.execute(query, (cell,)).fetchall():
                row = self._records.unpack(*record)
                # The runner decides for itself what is current.
                row.out_of_date = None
                found.append((row, json.loads(reads)))
        return found

    def case_times(self) -> CaseTimes:
        query = (
            "SELECT whole, command, case_hash, max(time) FROM rows NOT INDEXED "
            "WHERE latest AND case_hash IS NOT NULL GROUP BY case_hash, whole, command"
        )
        times: CaseTimes = {}
        with self._guarded():
            for whole, command, case_hash, newest in self._db.execute(query):
                key = (records.case_in(whole), command, case_hash)
                times[key] = max(newest, times.get(key, ""))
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
            finally:
                self._records.forget()
                if self._db.in_transaction:
                    self._db.execute("ROLLBACK")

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
            if 0 < version < FORMAT and not writing:
                self._switch_to_copy()
            if version == 1:
                self._upgrade_from_1()
            if version == 2:
                self._upgrade_from_2()
            self._db.execute("PRAGMA synchronous = NORMAL")

    def _use(self, path: Path | str) -> None:
        self._db = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
        self._records = records.Records(self._db)

    def _version(self) -> int:
        return int(self._db.execute("PRAGMA user_version").fetchone()[0])

    def _create_tables(self) -> None:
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
            # The empty name is a temporary file that SQLite removes.
            self._use("")
            original.backup(self._db)

    def _upgrade_from_1(self) -> None:
        with self.transaction():
            # Another run may have done it meanwhile.
            if self._version() != 1:
                return
            self._db.execute("DROP INDEX by_check")
            self._db.execute("ALTER TABLE rows RENAME TO rows_1")
            for statement in records.ROW_TABLES:
                self._db.execute(statement)
            for record in self._named("SELECT * FROM rows_1 ORDER BY id"):
                row = from_store_1(record, self._records.shared_text)
                # Format 1 recorded reads and passes by rules that no longer vouch for them.
                values = self._records.pack(row, row.check, None, record["latest"])
                self._db.execute(records.INSERT, values)
            self._db.execute("DROP TABLE rows_1")
            self._db.execute("DELETE FROM passes")
            self._db.execute(f"PRAGMA user_version = {FORMAT}")

    def _upgrade_from_2(self) -> None:
        """Format 2 had one place for all the variants of a check."""
        with self.transaction():
            if self._version() != 2:
                return
            for column in ("variant", "command"):
                self._db.execute(f"ALTER TABLE rows ADD COLUMN {column} TEXT DEFAULT ''")
            update = "UPDATE rows SET variant = ?, command = ? WHERE id = ?"
            query = "SELECT id, stack, body FROM rows WHERE latest ORDER BY id"
            for number, stack, body in self._db.execute(query):
                variant = self._records.unpack(stack, body, "").variant
                if any(variant):
                    self._db.execute(update, (*variant_texts(variant), number))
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
                    saved.append((record["latest"], *self._salvaged(record)))
        self._db.close()
        aside = self.path.with_name(f"damaged-{time.time_ns()}.sqlite")
        for suffix in SUFFIXES:
            with contextlib.suppress(FileNotFoundError):
                Path(f"{self.path}{suffix}").rename(f"{aside}{suffix}")
        self._connect(writing=True)
        with self.transaction():
            # A row that was replaced stays so, even if its successor is lost.
            for latest, row, reads in saved:
                self._db.execute(records.INSERT, self._records.pack(row, row.check, reads, latest))
        message = f"{self.path} is damaged: kept it as {aside.name}, and saved {len(saved)} rows"
        logging.getLogger("compatrix").warning(message)

    def _salvaged(self, record: Mapping[str, Any]) -> tuple[Row, Reads]:
        if "body" not in record:
            return from_store_1(record, self._records.shared_text), None
        row = self._records.unpack(record["stack"], record["body"], record["log"])
        return row, json.loads(record["reads"])


def _place_of(row: Row) -> tuple[str, str]:
    """The values for `_OF_ROW`."""
    return row.cell, variant_texts(row.variant)[0]


def _columns(logs: bool) -> str:
    """What `Records.unpack` takes."""
    return "stack, body, log" if logs else "stack, body, ''"


def _make_folder(out: Path) -> None:
    out.mkdir(parents=True, exist_ok=True)
    # Any other folder is the user's choice, and may hold what they commit.
    if out.name == ".compatrix" and not (out / ".gitignore").exists():
        write_atomic(out / ".gitignore", "# Written by compatrix.\n*\n")
