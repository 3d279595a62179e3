"""Rows as JSON Lines, the form in which they travel."""

import contextlib
import gzip
import io
import json
import lzma
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from compatrix.errors import InputError
from compatrix.model.row import FIELDS, SCHEMA, Row
from compatrix.results import codec
from compatrix.results.migration import upgraded
from compatrix.results.row_values import Values, row_of, values_of
from compatrix.results.store import Store

MAX_LINE_BYTES = 16 * 2**20
MAX_LINES = 5_000_000
MAX_BYTES = 16 * 2**30
#: A compressed file may unpack to this many times its size, or to `ALWAYS_UNPACKED` if more.
MAX_RATIO = 500
ALWAYS_UNPACKED = 256 * 2**20

_BLOCK = 2**16
_SCHEMA = FIELDS.index("schema")
_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".xz": lzma.open}


def lines(rows: Iterable[Row]) -> Iterator[str]:
    for row in rows:
        data = codec.encode(row.exported())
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
    for values, _ in scan(path):
        yield row_of(values)


def scan(path: Path) -> Iterator[tuple[Values, int]]:
    """For each line that is not blank, its row's values and its length."""
    number = 0
    try:
        for block in _limited_blocks(path):
            for line in io.BytesIO(block):
                number += 1
                if len(line) > MAX_LINE_BYTES:
                    raise codec.BadRow(
                        f"longer than the limit of {MAX_LINE_BYTES // 2**20} MiB for a row"
                    )
                if number > MAX_LINES:
                    raise InputError(
                        f"{path}: more than the limit of {MAX_LINES:,} lines; split it"
                    )
                if line.isspace():
                    continue
                values = codec.decode_values(line)
                if values[_SCHEMA] < SCHEMA:
                    values = values_of(upgraded(row_of(values)))
                yield values, len(line)
    except codec.BadRow as error:
        raise InputError(f"{path}:{number}: {error}") from None
    except FileNotFoundError:
        raise InputError(f"{path}: no such file") from None
    except (OSError, EOFError, UnicodeError, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read as rows: {error}") from None


def _limited_blocks(path: Path) -> Iterator[bytes]:
    """Whole lines, as UTF-8. One that is over the limit is cut short, and still over it."""
    allowed = MAX_BYTES
    if path.suffix in _UNPACKERS:
        allowed = min(MAX_BYTES, max(ALWAYS_UNPACKED, MAX_RATIO * path.stat().st_size))
    size = 0
    with _open(path) as stream:
        while text := stream.read(_BLOCK):
            block = (text + stream.readline(MAX_LINE_BYTES + 1)).encode()
            size += len(block)
            if size > allowed:
                limit = f"{allowed // 2**20:,} MiB"
                raise InputError(
                    f"{path}: holds more than its limit of {limit}; unpack or split it"
                )
            yield block


@contextlib.contextmanager
def _open(path: Path) -> Iterator[io.TextIOWrapper]:
    with _UNPACKERS.get(path.suffix, open)(path, "rb") as stream:
        # PowerShell's `>` writes UTF-16.
        encoding = json.detect_encoding(stream.peek(4)[:4])
        with io.TextIOWrapper(stream, encoding) as text:
            yield text
