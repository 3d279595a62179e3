"""How a row lies in the store's tables: in three parts, two of which many rows share."""

import functools
import hashlib
import json
import sqlite3
import zlib
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from compatrix.model.keys import CheckKey, Variant, case_of
from compatrix.model.row import SCHEMA, Row
from compatrix.results import codec
from compatrix.results.masking import masked
from compatrix.results.migration import from_store_1, upgraded
from compatrix.results.outline import Kinds, is_plain_pass
from compatrix.system.redact import without_credentials

#: The files outside its environment that a check read, each with its hash. None says that the
#: record is not known to be whole, so that the check has to run again.
Reads = Mapping[str, str] | None

#: `stack` is a number in `shared`, as are long `log` and `reads`. `key` and `whole` are the
#: keys of the row and of its whole check. `variant` is empty for the matrix's own checks.
#: `data` and `body` are JSON, from which fields that have their default are left out.
ROW_TABLES = (
    "CREATE TABLE rows (id INTEGER PRIMARY KEY, latest INTEGER, cell TEXT, kind INTEGER, "
    "stack INTEGER, plain_pass INTEGER, time TEXT, reads TEXT, body BLOB, log)",
    "CREATE INDEX by_check ON rows (cell, kind, stack, plain_pass, time) WHERE latest",
    "CREATE TABLE kinds (id INTEGER PRIMARY KEY, key TEXT, variant TEXT, data BLOB, whole TEXT, "
    "name TEXT, command TEXT, case_hash TEXT, UNIQUE (key, variant, data))",
    "CREATE INDEX by_whole ON kinds (whole, variant)",
)
#: Large merges are kept as Parquet files, in pieces. Only one is `latest`.
MERGED_TABLE = (
    "CREATE TABLE merged (id INTEGER PRIMARY KEY, file INTEGER, latest INTEGER, data BLOB)"
)
#: Where the commands that wrote to the store were given. A relative path starts at the store.
FOLDERS_TABLE = "CREATE TABLE working_folders (path BLOB PRIMARY KEY)"
OTHER_TABLES = (
    MERGED_TABLE,
    FOLDERS_TABLE,
    "CREATE TABLE shared (id INTEGER PRIMARY KEY, hash BLOB UNIQUE, data BLOB)",
    "CREATE TABLE passes (id INTEGER PRIMARY KEY, key TEXT, data TEXT)",
    "CREATE INDEX by_step ON passes (key)",
)
_INSERT = "INSERT INTO rows VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)"

#: With these, a stack and a kind are each stored as a row.
_BEFORE_STACK = b'{"schema":%d,"time":"","route":"","outcome":"pass",' % SCHEMA
_BEFORE_KIND = b'{"time":"","cell":"","axes":{},'

_SHORT_LOG = 1024
_STACKS_KEPT = 256
_KINDS_KEPT = 2**16
_COMPRESS_ABOVE = 4096


class SavedKind(NamedTuple):
    number: int
    plain_pass: bool


def key_text(key: CheckKey) -> str:
    return "\n".join(key)


def variant_text(variant: Variant) -> str:
    return json.dumps(variant) if any(variant) else ""


class Records:
    """Turns rows into the values of one database's columns, and back."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.forget()

    def forget(self) -> None:
        """Call it when a transaction is rolled back, which leaves its numbers free."""
        self._save_stack = functools.lru_cache(_STACKS_KEPT)(self._share)
        self._last_reads: tuple[Reads, str] = None, "null"
        self.reads = functools.lru_cache(_STACKS_KEPT)(self._read_reads)
        self._saved_kinds: dict[object, SavedKind] = {}
        self.stack = functools.lru_cache(_STACKS_KEPT)(self._read_stack)
        self.kinds = Kinds(self._kind_text)

    def insert(self, row: Row, reads: Reads, *, latest: bool = True) -> None:
        stack = self._save_stack(_BEFORE_STACK + codec.encode_stack(row)[1:])
        kind = self.save_kind(row)
        own = row.time, self._save_reads(reads), codec.encode_body(row), self._save_log(row.log)
        self._db.execute(_INSERT, (latest, row.cell, kind.number, stack, kind.plain_pass, *own))

    def _save_log(self, log: str) -> str | int:
        return log if len(log) <= _SHORT_LOG else self._share(log.encode())

    def _save_reads(self, reads: Reads) -> str:
        """Each test of a suite has a row, and they all have the same reads."""
        if reads is not self._last_reads[0]:
            text = json.dumps(reads)
            if without_credentials(text) != text:
                # A file with a secret in its name cannot be recorded, so the record is not whole.
                text = "null"
            self._last_reads = reads, str(self._save_log(text))
        return self._last_reads[1]

    def _read_reads(self, text: str) -> Reads:
        reads: Reads = json.loads(self.shared_text(int(text)) if text.isdigit() else text)
        return reads

    def save_kind(self, row: Row) -> SavedKind:
        data, variant = _BEFORE_KIND + codec.encode_kind(row)[1:], row.variant
        if (data, variant) in self._saved_kinds:
            return self._saved_kinds[data, variant]
        check = row.check
        key, whole, text = key_text(check), key_text(check.whole), variant_text(variant)
        query = "SELECT id FROM kinds WHERE key = ? AND variant = ? AND data = ?"
        found = self._db.execute(query, (key, text, data)).fetchone()
        if found:
            number = found[0]
        else:
            insert = "INSERT INTO kinds VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)"
            values = key, text, data, whole, case_of(row.case), variant.command, row.case_hash
            number = self._db.execute(insert, values).lastrowid
        if len(self._saved_kinds) >= _KINDS_KEPT:
            self._saved_kinds.clear()
        kind = self._saved_kinds[data, variant] = SavedKind(number, is_plain_pass(row))
        return kind

    def unpack(self, record: Iterable[Any]) -> Row:
        """From a row's `stack`, `kind`, `body`, `time` and `log`."""
        stack, kind, body, time, log = record
        if not isinstance(log, str):
            log = self.shared_text(log)
        shared = self.stack(stack) + self.kinds.one(kind).values
        row = codec.assembled(*shared, *codec.decode_body(body), time, log)
        # An earlier version may have stored a secret.
        return row if codec.shows_no_secret(body.decode() + log) else masked(row)

    def _read_stack(self, number: int) -> tuple[Any, ...]:
        return tuple(codec.stack_of(codec.decode_line(self.shared_text(number).encode())))

    def _kind_text(self, number: int) -> bytes:
        found = self._db.execute("SELECT data FROM kinds WHERE id = ?", (number,)).fetchone()
        if found is None:
            raise sqlite3.DatabaseError("a row refers to a kind that is gone")
        return bytes(found[0])

    def of_any_format(self, record: Mapping[str, Any]) -> tuple[Row, Reads]:
        """From a row's columns by their names."""
        if "body" not in record:
            # Format 1 recorded reads by rules that no longer vouch for them.
            return from_store_1(record, self.shared_text), None
        reads, log = self.reads(record["reads"]), record["log"]
        if "kind" in record:
            columns = record["stack"], record["kind"], record["body"], record["time"], log
            return self.unpack(columns), reads
        row = codec.decode_line(record["body"])
        stack = json.loads(self.shared_text(record["stack"]))
        row.packages, row.builds, row.other_packages, *rest = stack
        # Format 2 has no origin.
        if rest and rest[0]:
            row.origin = codec.origin_from(rest[0])
        row.log = log if isinstance(log, str) else self.shared_text(log)
        return masked(upgraded(row)), reads

    def shared_text(self, number: int) -> str:
        found = self._db.execute("SELECT data FROM shared WHERE id = ?", (number,)).fetchone()
        if found is None:
            raise sqlite3.DatabaseError("a row refers to text that is gone")
        return found[0] if isinstance(found[0], str) else zlib.decompress(found[0]).decode()

    def _share(self, data: bytes) -> int:
        digest = hashlib.sha256(data).digest()
        found = self._db.execute("SELECT id FROM shared WHERE hash = ?", (digest,)).fetchone()
        if found:
            return int(found[0])
        stored = zlib.compress(data) if len(data) > _COMPRESS_ABOVE else data.decode()
        insert = "INSERT INTO shared (hash, data) VALUES (?, ?)"
        return self._db.execute(insert, (digest, stored)).lastrowid or 0
