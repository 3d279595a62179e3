"""Rows as JSON Lines, the form in which they travel, and `read_rows` for every form."""

import contextlib
import gzip
import io
import itertools
import json
import lzma
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from compatrix.errors import InputError
from compatrix.model.row import Row
from compatrix.results import codec, parquet
from compatrix.results.codec import MAX_BYTES, MAX_ROW_BYTES, MAX_ROWS, Value
from compatrix.results.database import Database, Unreadable
from compatrix.results.rowset import Source
from compatrix.results.store import Store

#: A compressed file may unpack to this many times its size, or to `ALWAYS_UNPACKED` if more.
MAX_RATIO = 500
ALWAYS_UNPACKED = 256 * 2**20

_BLOCK = 2**18
_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".xz": lzma.open}


def lines(rows: Iterable[Row]) -> Iterator[str]:
    """With a space after each colon and comma, as people's greps expect."""
    for row in rows:
        data = codec.encode(row.exported())
        if not data.startswith(b'{"schema": '):
            data = msgspec.json.format(data, indent=0)
        yield data.decode() + "\n"


def read_rows(path: Path, wanted: Callable[[str | None], bool] | None = None) -> Iterator[Row]:
    """Every row of a JSONL or Parquet file, or the latest of an `--out` folder.

    `wanted` chooses among them by their `case`.
    """
    with Database() as db:
        if parquet.is_parquet(path):
            yield from parquet.File(db, path).rows(wanted)
            return
        if path.is_dir():
            rows = db.keep_open(Store(path, create=False)).with_merged(db).rows()
        else:
            rows = codec.decode_each(_lines_in(path, path), f"{path}:", codec.decode_line)
        for row in rows:
            if wanted is None or wanted(row.case):
                yield row


class Files(Source):
    """JSONL files (plain, .gz or .xz), one after the other."""

    def __init__(self, db: Database, paths: Sequence[Path]) -> None:
        self._db = db
        self._files = [(_unpacked(path, db.new_file), path) for path in paths]
        self.size = sum(file.stat().st_size for file, _ in self._files)

    def indexed(self, columns: str) -> str:
        source = parquet.read_jsonl(self._db, [file for file, _ in self._files])
        table = self._db.create("TABLE", f"SELECT {columns} FROM {source}")
        return f"(SELECT *, rowid AS line FROM {table})"

    def staged(self) -> Path:
        return parquet.staged(self._db, [file for file, _ in self._files])

    def rows(self) -> Iterator[Row]:
        for file, name in self._files:
            yield from codec.decode_each(_lines_in(file, name), f"{name}:", codec.decode_line)

    def read_at(
        self, index: str, condition: str, decode: Callable[[bytes], Value]
    ) -> Iterator[Value]:
        wanted = set(self._db.column(f"SELECT line FROM {index} WHERE {condition}"))
        positions = itertools.count()
        for file, _ in self._files:
            with file.open("rb", buffering=_BLOCK) as stream:
                filled = itertools.filterfalse(bytes.isspace, stream)
                for line in itertools.compress(filled, map(wanted.__contains__, positions)):
                    try:
                        yield decode(line)
                    except codec.BadRow as error:
                        raise Unreadable(str(error)) from None
        count = self._db.one(f"SELECT count(*) FROM {index}")
        if count != next(positions) or count > MAX_ROWS * len(self._files):
            raise Unreadable("too many lines, or not one JSON object on each")


def _lines_in(path: Path, name: Path) -> Iterator[tuple[int, bytes]]:
    """Those that are not blank, each after its number. An error calls the file `name`."""
    number = 0
    for block in _limited_blocks(path):
        for line in io.BytesIO(block):
            number += 1
            if not line.isspace() or len(line) > MAX_ROW_BYTES:
                yield number, line
        if number > MAX_ROWS:
            raise InputError(f"{name}: more than the limit of {MAX_ROWS:,} lines; split it")


def _unpacked(path: Path, new_file: Callable[[], Path]) -> Path:
    """The file as plain UTF-8 that can be read more than once: itself, or else a new one."""
    if path.suffix not in _UNPACKERS and path.is_file() and path.stat().st_size <= MAX_BYTES:
        with _open(path) as text:
            if text.encoding == "utf-8":
                return path
    file = new_file()
    with file.open("wb") as stream:
        for block in _limited_blocks(path):
            stream.write(block)
            if len(block) > MAX_ROW_BYTES and not block.endswith(b"\n"):
                # The reader will refuse this line.
                break
    return file


def _limited_blocks(path: Path) -> Iterator[bytes]:
    """Whole lines, as UTF-8. One that is over the limit is cut short, and still over it."""
    with _open(path) as stream:
        allowed, size = MAX_BYTES, 0
        if path.suffix in _UNPACKERS:
            allowed = min(MAX_BYTES, max(ALWAYS_UNPACKED, MAX_RATIO * path.stat().st_size))
        # Decoding and encoding again would take as long as parsing.
        source: Any = stream.buffer if stream.encoding == "utf-8" else stream
        while block := source.read(_BLOCK) + source.readline(MAX_ROW_BYTES + 1):
            if isinstance(block, str):
                block = block.encode()
            elif b"\r" in block:
                block = block.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            size += len(block)
            if size > allowed:
                limit = f"{allowed // 2**20:,} MiB"
                raise InputError(
                    f"{path}: holds more than its limit of {limit}; unpack or split it"
                )
            yield block


@contextlib.contextmanager
def _open(path: Path) -> Iterator[io.TextIOWrapper]:
    try:
        with _UNPACKERS.get(path.suffix, open)(path, "rb") as stream:
            # PowerShell's `>` writes UTF-16.
            encoding = json.detect_encoding(stream.peek(4)[:4])
            with io.TextIOWrapper(stream, encoding) as text:
                yield text
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (OSError, EOFError, UnicodeError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read as rows: {error}") from None
