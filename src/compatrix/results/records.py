"""How a row lies in the store's tables: in three parts, two of which many rows share."""

import functools
import hashlib
import json
import sqlite3
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import msgspec

from compatrix.model.keys import CheckKey, Variant, case_of
from compatrix.model.row import SCHEMA, Row
from compatrix.results import codec
from compatrix.results.masking import masked
from compatrix.results.migration import from_store_1, origin_of, upgraded
from compatrix.results.outline import Checks, Kind, is_plain_pass, kind_of, stack_of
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
OTHER_TABLES = (
    "CREATE TABLE shared (id INTEGER PRIMARY KEY, hash BLOB UNIQUE, data BLOB)",
    "CREATE TABLE passes (id INTEGER PRIMARY KEY, key TEXT, data TEXT)",
    "CREATE INDEX by_step ON passes (key)",
)
INSERT = "INSERT INTO rows VALUES (NULL, 1, ?, ?, ?, ?, ?, ?, ?, ?)"

#: With these, a stack and a kind are each stored as a row.
_BEFORE_STACK = b'{"schema":%d,"time":"","route":"","outcome":"pass",' % SCHEMA
_BEFORE_KIND = b'{"time":"","cell":"","axes":{},'
_SHARED_END, _STACK_END = len(codec.SHARED), len(codec.STACK)
_KIND_END = _STACK_END + len(codec.KIND)

_SHORT_LOG = 1024
_STACKS_KEPT = 256
_KINDS_KEPT = 2**16
_COMPRESS_ABOVE = 4096


class SavedKind(NamedTuple):
    """What saving a row needs of its kind."""

    number: int
    plain_pass: int
    #: The columns `key` and `whole`, each with `variant`.
    key: tuple[str, str]
    whole: tuple[str, str]
    #: The rows of one run of a check have this in common, besides their time and their lock.
    run: str


#: A row's cell, kind and lock, and the values for `INSERT`.
Packed = tuple[str, SavedKind, str | None, tuple[Any, ...]]


def key_text(key: CheckKey) -> str:
    return "\n".join(key)


def variant_text(variant: Variant) -> str:
    return json.dumps(variant) if any(variant) else ""


def _bounded(cache: dict[Any, Any], most: int) -> dict[Any, Any]:
    if len(cache) >= most:
        cache.clear()
    return cache


class Records:
    """Turns rows into the values of one database's columns, and back."""

    def __init__(self, db: sqlite3.Connection, *, compress: bool) -> None:
        self._db, self._compress = db, compress
        self.forget()

    def forget(self) -> None:
        """Call it when a transaction is rolled back, which leaves its numbers free."""
        self._save_stack = functools.lru_cache(_STACKS_KEPT)(self._share)
        self._last_reads: tuple[Reads, str] = None, "null"
        self.reads = functools.lru_cache(_STACKS_KEPT)(self._read_reads)
        self._saved_kinds: dict[object, SavedKind] = {}
        #: By their text in a line: each stack's number, and the kinds that were seen with its like.
        self._stacks_of_lines: dict[object, tuple[int, dict[object, SavedKind]]] = {}
        self._kinds_of_lines: dict[object, dict[object, SavedKind]] = {}
        self._stack = functools.lru_cache(_STACKS_KEPT)(self._read_stack)
        self._kind = functools.lru_cache(_KINDS_KEPT)(self._read_kind)
        #: From the numbers of some kinds, with commas between them.
        self.checks: Callable[[str], Checks] = functools.lru_cache(_STACKS_KEPT)(self._read_checks)

    def pack(self, row: Row, reads: Reads = None) -> Packed:
        stack, kind, body = self._stack_number(row), self._save_kind(row), codec.encode_body(row)
        own = row.time, self._save_reads(reads), body, self._save_log(row.log)
        return row.cell, kind, row.lock, (row.cell, kind.number, stack, kind.plain_pass, *own)

    def pack_line(self, line: bytes) -> Packed:
        """As `pack` of the line's row, which is built only where its stack or its kind is new."""
        try:
            fields = codec.split(line)
        except codec.NOT_STRICT:
            return self.pack(codec.decode_line(line))
        values = msgspec.structs.astuple(fields)
        body = codec.as_json(codec.Body(*values[_KIND_END:-2]))
        is_clean = codec.shows_no_secret(body.decode() + fields.time + fields.log)
        # Schema 1 has some of its fields only in prose, and schema 2 its origin in its command.
        if fields.schema < 2 or not is_clean or len(line) > codec.MAX_ROW_BYTES:
            return self.pack(codec.decode_line(line))
        origin = origin_of(fields) if fields.schema == 2 else None
        flags = origin and origin.text
        its_stack = b",".join(values[:_SHARED_END]), values[_SHARED_END:_STACK_END], flags
        # The order of the options counts, and so does whether one is 1 or 1.0.
        its_kind = values[_STACK_END : _KIND_END - 1], repr(fields.options)
        stack, kinds = self._stacks_of_lines.get(its_stack) or (0, {})
        kind = kinds.get(its_kind)
        if kind is None:
            row = codec.decode_line(line)
            stack, kind = stack or self._stack_number(row), self._save_kind(row)
            # The maker and the origin decide a kind's key and its variant.
            naming = b",".join(values[:2]), flags
            kinds = _bounded(self._kinds_of_lines, _STACKS_KEPT).setdefault(naming, {})
            _bounded(kinds, _KINDS_KEPT)[its_kind] = kind
            _bounded(self._stacks_of_lines, _STACKS_KEPT)[its_stack] = stack, kinds
        # sqlite3 looks for an adapter for bytes, and not for a bytearray.
        own = fields.time, "null", bytearray(body), self._save_log(fields.log)
        cell = fields.cell
        return cell, kind, fields.lock, (cell, kind.number, stack, kind.plain_pass, *own)

    def _stack_number(self, row: Row) -> int:
        return self._save_stack((_BEFORE_STACK + codec.encode_stack(row)[1:]).decode())

    def _save_log(self, log: str) -> str | int:
        return log if len(log) <= _SHORT_LOG else self._share(log)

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

    def _save_kind(self, row: Row) -> SavedKind:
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
        run = repr((whole, text, row.case_hash, key == whole))
        kind = SavedKind(number, int(is_plain_pass(row)), (key, text), (whole, text), run)
        _bounded(self._saved_kinds, _KINDS_KEPT)[data, variant] = kind
        return kind

    def unpack(self, record: Iterable[Any]) -> Row:
        """From a row's `stack`, `kind`, `body`, `time` and `log`."""
        stack, kind, body, time, log = record
        if not isinstance(log, str):
            log = self.shared_text(log)
        shared = self._stack(stack) + kind_of(self._kind(kind).row)
        row = codec.assembled(*shared, *codec.decode_body(body), time, log)
        # An earlier version may have stored a secret.
        return row if codec.shows_no_secret(body.decode() + log) else masked(row)

    def _read_stack(self, number: int) -> tuple[Any, ...]:
        return tuple(stack_of(codec.decode_line(self.shared_text(number).encode())))

    def _read_kind(self, number: int) -> Kind:
        found = self._db.execute("SELECT data FROM kinds WHERE id = ?", (number,)).fetchone()
        if found is None:
            raise sqlite3.DatabaseError("a row refers to a kind that is gone")
        row = codec.decode_line(found[0])
        return Kind(row.check, number, row, msgspec.Raw(codec.encode_kind(row)))

    def _read_checks(self, numbers: str) -> Checks:
        return Checks([self._kind(int(number)) for number in numbers.split(",")])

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

    def _share(self, text: str) -> int:
        data = text.encode()
        digest = hashlib.sha256(data).digest()
        found = self._db.execute("SELECT id FROM shared WHERE hash = ?", (digest,)).fetchone()
        if found:
            return int(found[0])
        stored = zlib.compress(data) if self._compress and len(data) > _COMPRESS_ABOVE else text
        insert = "INSERT INTO shared (hash, data) VALUES (?, ?)"
        return self._db.execute(insert, (digest, stored)).lastrowid or 0
