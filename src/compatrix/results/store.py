"""Every row of every run, in SQLite."""

import contextlib
import hashlib
import json
import logging
import sqlite3
import threading
import time
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from compatrix.errors import InputError, MachineError
from compatrix.model.keys import CheckKey, RowKey
from compatrix.model.outcome import Outcome
from compatrix.model.row import FIELDS, Row
from compatrix.results.migration import from_schema_1

FORMAT = 2
FILE = "results.sqlite"

# Many rows have the same value in these, so it is stored and decoded once.
_SHARED = (
    *("axes", "packages", "patches", "options", "relaxed", "tightened", "builds", "from_pypi"),
    *("made_with", "other_packages", "metrics"),
)
_PLAIN = tuple(name for name in FIELDS if name not in (*_SHARED, "log"))
_COLUMNS = ", ".join(f'"{name}"' for name in (*_PLAIN, *_SHARED, "log"))
_TABLES = (
    "CREATE TABLE shared (id INTEGER PRIMARY KEY, hash BLOB UNIQUE, data BLOB)",
    f"CREATE TABLE rows (id INTEGER PRIMARY KEY, key TEXT, whole TEXT, latest INTEGER, reads, "
    f"{_COLUMNS})",
    "CREATE INDEX by_check ON rows (cell, key) WHERE latest",
    "CREATE INDEX by_whole ON rows (cell, whole) WHERE latest",
    "CREATE TABLE passes (id INTEGER PRIMARY KEY, key TEXT, data TEXT)",
    "CREATE INDEX by_step ON passes (key)",
)

#: The files outside its environment that a check read, each with its hash. None says that the
#: record is not known to be whole, so that the check has to run again.
Reads = Mapping[str, str] | None

_checked: set[Path] = set()


class _Damaged(MachineError):
    pass


class Store:
    """Safe to share between threads, and between runs on one `--out`."""

    def __init__(self, out: Path, *, create: bool = True) -> None:
        self.path = out / FILE
        self._lock = threading.RLock()
        self._decoded: dict[int, Any] = {}
        if not create and not self.path.exists():
            raise InputError(f"{out}: no results here yet; `compatrix run` makes them")
        out.mkdir(parents=True, exist_ok=True)
        try:
            self._connect(check=create and self.path not in _checked)
        except _Damaged:
            if not create:
                raise
            self._rebuild()
        if create:
            _checked.add(self.path)

    def _connect(self, *, check: bool) -> None:
        with self._guarded():
            self._db = sqlite3.connect(
                self.path, timeout=60, isolation_level=None, check_same_thread=False
            )
            self._open()
            if check and self._db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
                raise sqlite3.DatabaseError("it fails SQLite's integrity check")

    def _rebuild(self) -> None:
        """Start a new file with every row that can still be read, and keep the old one."""
        saved = []
        with contextlib.suppress(MachineError), self._guarded():
            for (number,) in self._db.execute("SELECT id FROM rows ORDER BY id"):
                with contextlib.suppress(MachineError, TypeError, ValueError), self._guarded():
                    query = f"SELECT {_COLUMNS}, reads FROM rows WHERE id = ?"
                    *record, reads = self._db.execute(query, (number,)).fetchone()
                    saved.append((self._row(record, True), json.loads(reads or "null")))
        self._db.close()
        self._decoded.clear()
        aside = self.path.with_name(f"damaged-{time.time_ns()}.sqlite")
        for suffix in ("", "-wal", "-shm"):
            with contextlib.suppress(FileNotFoundError):
                Path(f"{self.path}{suffix}").rename(f"{aside}{suffix}")
        self._connect(check=False)
        self.restore(saved)
        message = f"{self.path} is damaged: kept it as {aside.name}, and saved {len(saved)} rows"
        logging.getLogger("compatrix").warning(message)

    def _open(self) -> None:
        (version,) = self._db.execute("PRAGMA user_version").fetchone()
        if version > FORMAT:
            raise InputError(
                f"{self.path}: store format {version} is newer than this compatrix reads "
                f"({FORMAT}); upgrade compatrix"
            )
        if version == 0:
            # Switching the journal does not wait for another run that is doing the same.
            for _ in range(100):
                with contextlib.suppress(sqlite3.OperationalError):
                    self._db.execute("PRAGMA journal_mode = WAL")
                    break
                time.sleep(0.01)
            with self._transaction():
                if self._db.execute("PRAGMA user_version").fetchone() == (0,):
                    for statement in (*_TABLES, f"PRAGMA user_version = {FORMAT}"):
                        self._db.execute(statement)
        if version == 1:
            with self._transaction():
                # Another run may have done it meanwhile.
                if self._db.execute("PRAGMA user_version").fetchone() == (1,):
                    self._upgrade_from_1()
        self._db.execute("PRAGMA synchronous = NORMAL")

    def _upgrade_from_1(self) -> None:
        """Format 2 has the fields of row schema 2, and the key of each row's whole check."""
        for name in ("whole", "inputs", "witness", "blocked_by"):
            self._db.execute(f"ALTER TABLE rows ADD COLUMN {name}")
        for name, empty in (("made_with", "null"), ("other_packages", "{}"), ("metrics", "{}")):
            self._db.execute(f"ALTER TABLE rows ADD COLUMN {name} DEFAULT {self._share(empty)}")
        for number, *record in self._db.execute(f"SELECT id, {_COLUMNS} FROM rows").fetchall():
            row = from_schema_1(self._row(record, True))
            metrics = self._share(json.dumps(row.metrics))
            self._db.execute(
                "UPDATE rows SET key = ?, whole = ?, blocked_by = ?, metrics = ? WHERE id = ?",
                (_text(row.check), _text(row.check.whole), row.blocked_by, metrics, number),
            )
        self._db.execute("CREATE INDEX by_whole ON rows (cell, whole) WHERE latest")
        # These were recorded by rules that no longer vouch for them. No row depends on them.
        self._db.execute("DELETE FROM passes")
        self._db.execute("PRAGMA user_version = 2")

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._db.close()

    def add(self, rows: Sequence[Row], reads: Reads = None) -> None:
        """Save rows, all or none. They replace every earlier row of their checks, items too."""
        self.restore([(row, reads) for row in rows])

    def restore(self, rows: Sequence[tuple[Row, Reads]]) -> None:
        """As `add`, for rows that each come with their own reads."""
        marks = ", ".join("?" * (len(FIELDS) + 3))
        insert = f"INSERT INTO rows (latest, key, whole, reads, {_COLUMNS}) VALUES (1, {marks})"
        retire = "UPDATE rows SET latest = 0 WHERE latest AND cell = ? AND {} = ?"
        replaced: set[RowKey] = set()
        numbers: dict[str, int | None] = {}

        def shared(text: str) -> int | None:
            if text not in numbers:
                numbers[text] = self._share(text)
            return numbers[text]

        with self._transaction():
            for row, reads in rows:
                key = row.key
                keys = _text(key.check), _text(key.check.whole)
                if key.whole in replaced:
                    self._db.execute(retire.format("key"), (row.cell, keys[0]))
                else:
                    self._db.execute(retire.format("whole"), (row.cell, keys[1]))
                    replaced.add(key.whole)
                values: list[object] = [*keys, None if reads is None else json.dumps(reads)]
                values += [getattr(row, name) for name in _PLAIN]
                values += [shared(json.dumps(getattr(row, name))) for name in _SHARED]
                self._db.execute(insert, [*values, shared(row.log)])

    def set_known(self, row: Row) -> None:
        """Follow an edit of `known` without running the check again."""
        with self._transaction():
            self._db.execute(
                "UPDATE rows SET known = ?, link = ? WHERE latest AND cell = ? AND key = ?",
                (row.known, row.link, row.cell, _text(row.check)),
            )

    def rows(
        self, cells: Collection[str] | None = None, *, logs: bool = True, history: bool = False
    ) -> Iterator[Row]:
        """The latest row of each check, cell by cell; with `history`, every row, oldest first."""
        query = f"SELECT {_COLUMNS} FROM rows " + (
            "ORDER BY id" if history else "WHERE latest ORDER BY cell, key"
        )
        position = _PLAIN.index("cell")
        with self._guarded():
            for record in self._db.execute(query):
                if cells is None or record[position] in cells:
                    yield self._row(record, logs)

    def of_cell(self, cell: str) -> list[tuple[Row, Reads]]:
        """A cell's latest rows, each with the other files that it read."""
        query = f"SELECT {_COLUMNS}, reads FROM rows WHERE latest AND cell = ?"
        with self._guarded():
            records = self._db.execute(query, (cell,)).fetchall()
            return [(self._row(r[:-1], True), json.loads(r[-1] or "null")) for r in records]

    def add_pass(self, key: str, data: Mapping[str, Any]) -> None:
        """Keep what a passing step used, so that other cells can reuse it."""
        with self._transaction():
            self._db.execute(
                "INSERT INTO passes (key, data) VALUES (?, ?)", (key, json.dumps(data))
            )

    def passes(self, key: str) -> list[dict[str, Any]]:
        with self._guarded():
            found = self._db.execute("SELECT data FROM passes WHERE key = ?", (key,)).fetchall()
            return [json.loads(data) for (data,) in found]

    def forget_passes(self, key: str) -> None:
        with self._transaction():
            self._db.execute("DELETE FROM passes WHERE key = ?", (key,))

    def _row(self, record: Sequence[Any], logs: bool) -> Row:
        values = dict(zip(_PLAIN, record, strict=False))
        decoded = self._decoded
        for name, number in zip(_SHARED, record[len(_PLAIN) :], strict=False):
            if number not in decoded:
                decoded[number] = json.loads(self._shared_text(number))
            values[name] = decoded[number]
        values["known"] = bool(values["known"])
        values["outcome"] = Outcome(values["outcome"])
        return Row(**values, log=self._shared_text(record[-1]) if logs else "")

    def _shared_text(self, number: int) -> str:
        (data,) = self._db.execute("SELECT data FROM shared WHERE id = ?", (number,)).fetchone()
        return data if isinstance(data, str) else zlib.decompress(data).decode()

    def _share(self, text: str) -> int | None:
        data = text.encode()
        digest = hashlib.sha256(data).digest()
        if found := self._db.execute("SELECT id FROM shared WHERE hash = ?", (digest,)).fetchone():
            return int(found[0])
        stored = zlib.compress(data) if len(data) > 4096 else text
        insert = "INSERT INTO shared (hash, data) VALUES (?, ?)"
        return self._db.execute(insert, (digest, stored)).lastrowid

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._guarded():
            self._db.execute("BEGIN IMMEDIATE")
            try:
                yield
                self._db.execute("COMMIT")
            finally:
                if self._db.in_transaction:
                    self._db.execute("ROLLBACK")

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        with self._lock:
            try:
                yield
            except sqlite3.OperationalError as error:
                raise MachineError(f"{self.path}: {error}") from None
            except (sqlite3.DatabaseError, zlib.error, json.JSONDecodeError) as error:
                raise _Damaged(
                    f"{self.path} is damaged ({error}); `compatrix run` saves what it can of it"
                ) from None


def _text(key: CheckKey) -> str:
    return "\n".join(key)
