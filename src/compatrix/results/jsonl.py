"""Rows as JSON Lines, the form in which they travel, and `read_rows` for every form."""

import contextlib
import gzip
import io
import json
import lzma
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from compatrix.errors import InputError
from compatrix.model.row import Row
from compatrix.results import codec, parquet
from compatrix.results.codec import MAX_BYTES, MAX_ROW_BYTES, MAX_ROWS
from compatrix.results.shelf import Shelf
from compatrix.results.store import Store

#: A compressed file may unpack to this many times its size, or to `ALWAYS_UNPACKED` if more.
MAX_RATIO = 500
ALWAYS_UNPACKED = 256 * 2**20

_BLOCK = 2**16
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
    if parquet.is_parquet(path):
        yield from parquet.read_rows(path, wanted)
        return
    with contextlib.ExitStack() as stack:
        if path.is_dir():
            rows = stack.enter_context(Store(path, create=False)).rows()
        else:
            rows = scan(path, path)
        for row in rows:
            if wanted is None or wanted(row.case):
                yield row


def scan(path: Path, name: Path) -> Iterator[Row]:
    """The rows of a JSONL file (plain, .gz or .xz), which an error calls `name`."""
    number = 0
    for block in _limited_blocks(path):
        for line in io.BytesIO(block):
            number += 1
            if number > MAX_ROWS:
                raise InputError(f"{name}: more than the limit of {MAX_ROWS:,} lines; split it")
            if line.isspace() and len(line) <= MAX_ROW_BYTES:
                continue
            try:
                yield codec.decode_line(line)
            except codec.BadRow as error:
                raise InputError(f"{name}:{number}: {error}") from None


def mended(path: Path, name: Path, file: Path) -> Shelf:
    """Where a quick reader has failed, the strict one names the line, or else writes it anew."""
    shelf = Shelf(file)
    shelf.add(scan(path, name))
    return shelf


def unpacked(path: Path, new_file: Callable[[], Path]) -> Path:
    """The file as plain UTF-8 that can be read in any order: itself, or else a new one."""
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
        while text := stream.read(_BLOCK):
            block = (text + stream.readline(MAX_ROW_BYTES + 1)).encode()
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
