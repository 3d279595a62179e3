"""How a row lies in the store's tables."""

import functools
import hashlib
import json
import sqlite3
import zlib
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

from compatrix.model.keys import CheckKey, Variant
from compatrix.model.row import SCHEMA, Row
from compatrix.results import codec
from compatrix.results.masking import masked_origin
from compatrix.results.migration import upgraded
from compatrix.system.redact import without_credentials, without_secrets

#: The files outside its environment that a check read, each with its hash. None says that the
#: record is not known to be whole, so that the check has to run again.
Reads = Mapping[str, str] | None

#: `key` and `whole` are the keys of the row and of its whole check. `stack` is a number in
#: `shared`, and so is `log` unless it is short. `body` is the other fields, as JSON, from which
#: those that have their default may be missing. `variant` is empty for the matrix's own checks.
ROW_TABLES = (
    "CREATE TABLE rows (id INTEGER PRIMARY KEY, latest INTEGER, cell TEXT, key TEXT, whole TEXT, "
    "time TEXT, case_hash TEXT, reads TEXT, stack INTEGER, body BLOB, log, "
    "variant TEXT DEFAULT '', command TEXT DEFAULT '')",
    "CREATE INDEX by_check ON rows (cell, key) WHERE latest",
)
OTHER_TABLES = (
    "CREATE TABLE shared (id INTEGER PRIMARY KEY, hash BLOB UNIQUE, data BLOB)",
    "CREATE TABLE passes (id INTEGER PRIMARY KEY, key TEXT, data TEXT)",
    "CREATE INDEX by_step ON passes (key)",
)
INSERT = "INSERT INTO rows VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"

_SHORT_LOG = 1024
_STACKS_KEPT = 256
_STACKS_OF_A_CELL = 16
_COMPRESS_ABOVE = 4096


def key_text(key: CheckKey) -> str:
    return "\n".join(key)


@functools.lru_cache(maxsize=2**15)
def _key_texts(key: CheckKey) -> tuple[str, str]:
    """Its own and its whole check's. Every cell has much the same checks."""
    return key_text(key), key_text(key.whole)


@functools.lru_cache(maxsize=256)
def variant_texts(variant: Variant) -> tuple[str, str]:
    """For the columns `variant` and `command`."""
    return json.dumps(variant) if any(variant) else "", variant.command


def case_in(text: str) -> str:
    """The case of a `key_text`."""
    return text.rsplit("\n", len(CheckKey._fields) - 1)[0]


def _reads_text(reads: Reads) -> str:
    """A file with a secret in its name cannot be recorded, so the record is not whole."""
    if reads is None:
        return "null"
    text = json.dumps(reads)
    return text if without_credentials(text) == text else "null"


class Records:
    """Turns rows into the values of one database's columns, and back."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._stack = functools.lru_cache(maxsize=_STACKS_KEPT)(self._read_stack)
        self._saved_stacks: deque[tuple[object, int]] = deque(maxlen=_STACKS_OF_A_CELL)

    def forget(self) -> None:
        """Call it when a transaction ends: one that was rolled back leaves its numbers free."""
        self._saved_stacks.clear()
        self._stack.cache_clear()

    def pack(self, row: Row, key: CheckKey, reads: Reads, latest: bool) -> tuple[object, ...]:
        """The values for `INSERT`."""
        return (
            int(latest),
            row.cell,
            *_key_texts(key),
            row.time,
            row.case_hash,
            _reads_text(reads),
            self._save_stack(row),
            codec.encode_body(row),
            row.log if len(row.log) <= _SHORT_LOG else self._share(row.log),
            *variant_texts(row.variant),
        )

    def unpack(self, stack: int, body: bytes, log: int | str) -> Row:
        return self.unpack_all([(stack, body, log)])[0]

    def unpack_all(self, records: Sequence[tuple[int, bytes, int | str]]) -> list[Row]:
        # An earlier version may have stored a secret.
        has_no_secret = codec.shows_no_secret(b"".join([body for _, body, _ in records]))
        rows = []
        for stack, body, log in records:
            row = codec.decode(body, has_no_secret=has_no_secret)
            row.packages, row.builds, row.other_packages, row.origin = self._stack(stack)
            if log:
                row.log = without_secrets(log if isinstance(log, str) else self.shared_text(log))
            rows.append(upgraded(row) if row.schema < SCHEMA else row)
        return rows

    def shared_text(self, number: int) -> str:
        found = self._db.execute("SELECT data FROM shared WHERE id = ?", (number,)).fetchone()
        if found is None:
            raise sqlite3.DatabaseError("a row refers to text that is gone")
        return found[0] if isinstance(found[0], str) else zlib.decompress(found[0]).decode()

    def _save_stack(self, row: Row) -> int:
        """These are large, and the same in most rows of a cell, so they are stored once."""
        stack = (row.packages, row.builds, row.other_packages, row.origin)
        for saved, number in self._saved_stacks:
            if saved == stack:
                return number
        number = self._share(json.dumps([*stack[:3], row.origin and row.origin.as_dict()]))
        self._saved_stacks.appendleft((stack, number))
        return number

    def _read_stack(self, number: int) -> Any:
        packages, builds, others, *rest = json.loads(self.shared_text(number))
        # Format 2 has no origin.
        origin = codec.origin_from(rest[0] if rest else None)
        return packages, builds, others, origin and masked_origin(origin)

    def _share(self, text: str) -> int:
        data = text.encode()
        digest = hashlib.sha256(data).digest()
        found = self._db.execute("SELECT id FROM shared WHERE hash = ?", (digest,)).fetchone()
        if found:
            return int(found[0])
        stored = zlib.compress(data) if len(data) > _COMPRESS_ABOVE else text
        insert = "INSERT INTO shared (hash, data) VALUES (?, ?)"
        return self._db.execute(insert, (digest, stored)).lastrowid or 0
