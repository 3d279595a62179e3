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
from compatrix.model.row import FIELDS, Row

FORMAT = 1
FILE = "results.sqlite"

# Many rows have the same value in these, so it is stored and decoded once.
_SHARED = ("axes", "packages", "patches", "options", "relaxed", "tightened", "builds", "from_pypi")
_PLAIN = tuple(name for name in FIELDS if name not in (*_SHARED, "log"))
_COLUMNS = ", ".join(f'"{name}"' for name in (*_PLAIN, *_SHARED, "log"))
_TABLES = (
    "CREATE TABLE shared (id INTEGER PRIMARY KEY, hash BLOB UNIQUE, data BLOB)",
    f"CREATE TABLE rows (id INTEGER PRIMARY KEY, key TEXT, latest INTEGER, reads, {_COLUMNS})",
    "CREATE INDEX by_check ON rows (cell, key) WHERE latest",
    "CREATE TABLE passes (id INTEGER PRIMARY KEY, key TEXT, data TEXT)",
    "CREATE INDEX by_step ON passes (key)",
)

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
                with contextlib.suppress(MachineError, TypeError), self._guarded():
                    query = f"SELECT {_COLUMNS}, reads FROM rows WHERE id = ?"
                    *record, reads = self._db.execute(query, (number,)).fetchone()
                    saved.append((self._row(record, True), json.loads(reads or "{}")))
        self._db.close()
        self._decoded.clear()
        aside = self.path.with_name(f"damaged-{time.time_ns()}.sqlite")
        for suffix in ("", "-wal", "-shm"):
            with contextlib.suppress(FileNotFoundError):
                Path(f"{self.path}{suffix}").rename(f"{aside}{suffix}")
        self._connect(check=False)
        for row, reads in saved:
            self.add([row], reads)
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
        self._db.execute("PRAGMA synchronous = NORMAL")

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._db.close()

    def add(
        self, rows: Sequence[Row], reads: Mapping[str, str] | None = None, *, whole: bool = False
    ) -> None:
        """Save rows, all or none.

        `reads` maps the other files that they depend on to their hashes. With `whole`, the rows
        are all that a command gave, and replace its earlier tests.
        """
        marks = ", ".join("?" * (len(FIELDS) + 2))
        with self._transaction():
            if whole and rows:
                name = (rows[0].case or "").partition("::")[0]
                self._db.execute(
                    "UPDATE rows SET latest = 0 WHERE latest AND cell = ? AND route = ? "
                    'AND ("case" = ? OR instr("case", ?) = 1)',
                    (rows[0].cell, rows[0].route, name, f"{name}::"),
                )
            for row in rows:
                key = "\n".join(row.key[1:])
                self._db.execute(
                    "UPDATE rows SET latest = 0 WHERE latest AND cell = ? AND key = ?",
                    (row.cell, key),
                )
                self._db.execute(
                    f"INSERT INTO rows (latest, key, reads, {_COLUMNS}) VALUES (1, {marks})",
                    (
                        key,
                        json.dumps(reads) if reads else None,
                        *(getattr(row, name) for name in _PLAIN),
                        *(self._share(json.dumps(getattr(row, name))) for name in _SHARED),
                        self._share(row.log),
                    ),
                )

    def set_known(self, row: Row) -> None:
        """Follow an edit of `known` without running the check again."""
        with self._transaction():
            self._db.execute(
                "UPDATE rows SET known = ?, link = ? WHERE latest AND cell = ? AND key = ?",
                (row.known, row.link, row.cell, "\n".join(row.key[1:])),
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

    def of_cell(self, cell: str) -> list[tuple[Row, dict[str, str]]]:
        """A cell's latest rows, each with the other files that it read."""
        query = f"SELECT {_COLUMNS}, reads FROM rows WHERE latest AND cell = ?"
        with self._guarded():
            records = self._db.execute(query, (cell,)).fetchall()
            return [(self._row(r[:-1], True), json.loads(r[-1] or "{}")) for r in records]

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
                decoded[number] = json.loads(self._text(number))
            values[name] = decoded[number]
        values["known"] = bool(values["known"])
        return Row(**values, log=self._text(record[-1]) if logs else "")

    def _text(self, number: int) -> str:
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
