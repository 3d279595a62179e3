"""Rows as JSON Lines, the form in which they travel."""

import contextlib
import functools
import gzip
import io
import json
import lzma
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from compatrix.errors import InputError
from compatrix.model.row import Row
from compatrix.results import codec
from compatrix.results.migration import from_schema_1
from compatrix.results.store import Store

MAX_LINE_BYTES = 16 * 2**20
MAX_LINES = 5_000_000
MAX_BYTES = 16 * 2**30
#: A compressed file may unpack to this many times its size, or to `ALWAYS_UNPACKED` if more.
MAX_RATIO = 500
ALWAYS_UNPACKED = 256 * 2**20

_BLOCK = 2**16
_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".xz": lzma.open}


def lines(rows: Iterable[Row]) -> Iterator[str]:
    for row in rows:
        data = codec.encode(row)
        # With a space after each colon and comma, as people's greps expect.
        if not data.startswith(b'{"schema": '):
            data = msgspec.json.format(data, indent=0)
        yield f"{data.decode()}\n"


def read_rows(path: Path) -> Iterator[Row]:
    """Rows from a JSONL file (plain, .gz or .xz), or the latest of an `--out` folder."""
    if path.is_dir():
        with Store(path, create=False) as store:
            yield from store.rows()
        return
    previous = None
    for number, line, _ in scan(path):
        previous = parse(line, path, number, previous)
        yield previous


def read_chosen(path: Path, wanted: Callable[[str | None], bool]) -> Iterator[Row]:
    """`read_rows`, but only the rows whose `case` is wanted. The others are not decoded."""
    if path.is_dir():
        yield from (row for row in read_rows(path) if wanted(row.case))
        return
    previous = None
    for number, line, head in scan(path):
        if wanted(head.case):
            previous = parse(line, path, number, previous)
            yield previous


def scan(path: Path) -> Iterator[tuple[int, bytes, codec.Head]]:
    """Each line that is not blank: its number, its UTF-8, and the head of its row."""
    number = 0
    try:
        for number, line in _limited_lines(path):
            if not line.isspace():
                yield number, line, codec.decode_head(line)
    except codec.BadRow as error:
        raise InputError(f"{path}:{number}: {error}") from None
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (OSError, EOFError, UnicodeError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read as rows: {error}") from None


def parse(line: bytes, path: Path, number: int, previous: Row | None) -> Row:
    """The row of a line that `scan` gave. It shares what it can with the row before it."""
    try:
        row = codec.decode(line)
    except codec.BadRow as error:
        raise InputError(f"{path}:{number}: {error}") from None
    # These are most of a row's memory, and the same throughout a cell.
    if previous is not None:
        if row.packages == previous.packages:
            row.packages = previous.packages
        if row.axes == previous.axes:
            row.axes = previous.axes
        if row.builds == previous.builds:
            row.builds = previous.builds
        if row.other_packages == previous.other_packages:
            row.other_packages = previous.other_packages
        else:
            # The rows of several makers take turns.
            row.other_packages = _shared(tuple(row.other_packages.items()))
    if row.made_with:
        row.made_with = _shared(tuple(row.made_with.items()))
    return from_schema_1(row) if row.schema == 1 else row


@functools.lru_cache(maxsize=256)
def _shared(items: tuple[tuple[str, str], ...]) -> Mapping[str, str]:
    return dict(items)


def _limited_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    allowed = MAX_BYTES
    if path.suffix in _UNPACKERS:
        allowed = min(MAX_BYTES, max(ALWAYS_UNPACKED, MAX_RATIO * path.stat().st_size))
    size = 0
    with _open(path) as stream:
        for number, line in enumerate(_lines(stream), 1):
            size += len(line)
            if len(line) > MAX_LINE_BYTES:
                limit = f"{MAX_LINE_BYTES // 2**20} MiB"
                raise InputError(f"{path}:{number}: longer than the limit of {limit} for a row")
            if number > MAX_LINES:
                raise InputError(f"{path}: more than the limit of {MAX_LINES:,} lines; split it")
            if size > allowed:
                limit = f"{allowed // 2**20:,} MiB"
                raise InputError(
                    f"{path}: holds more than its limit of {limit}; unpack or split it"
                )
            yield number, line


def _lines(stream: io.TextIOWrapper) -> Iterator[bytes]:
    """As UTF-8. One that is over the limit is cut short, and still over it."""
    while block := stream.read(_BLOCK):
        block += stream.readline(MAX_LINE_BYTES + 1)
        yield from io.BytesIO(block.encode())


@contextlib.contextmanager
def _open(path: Path) -> Iterator[io.TextIOWrapper]:
    with _UNPACKERS.get(path.suffix, open)(path, "rb") as stream:
        # PowerShell's `>` writes UTF-16.
        encoding = json.detect_encoding(stream.peek(4)[:4])
        with io.TextIOWrapper(stream, encoding) as text:
            yield text
