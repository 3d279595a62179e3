"""The rows themselves, as the site offers them."""

import functools
import gzip
import json
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO

from compatrix.model.row import Row
from compatrix.publish.site.files import Files
from compatrix.publish.site.schema import row_schema
from compatrix.results import jsonl

PACKED = "rows.jsonl.gz"
#: GitHub warns of larger files. Above this, the rows are published compressed only.
MAX_PLAIN = 50 * 2**20
_CHUNK = 2**22


class RowFiles:
    """`waiting` is a temporary file for the compressed rows."""

    def __init__(self, waiting: IO[bytes]) -> None:
        self._waiting = waiting
        self._packer = gzip.GzipFile("", "wb", compresslevel=6, fileobj=waiting, mtime=0)
        self._size = 0
        # zlib lets other threads run, so one chunk is compressed while the next is made.
        self._thread = ThreadPoolExecutor(1)
        self._packing: Future[int] | None = None
        self._chunk = bytearray()

    def __enter__(self) -> "RowFiles":
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown()
        self._packer.close()

    def add(self, rows: Sequence[Row]) -> None:
        self._chunk += "".join(jsonl.lines(rows)).encode()
        if len(self._chunk) > _CHUNK:
            self._wait()
            self._packing = self._thread.submit(self._packer.write, self._chunk)
            self._chunk = bytearray()

    def _wait(self) -> None:
        if self._packing:
            self._size += self._packing.result()

    def finish(self, files: Files) -> None:
        self._wait()
        self._size += self._packer.write(self._chunk)
        self._packer.close()
        self._waiting.seek(0)
        files.add(PACKED, iter(functools.partial(self._waiting.read, _CHUNK), b""))
        if self._size <= MAX_PLAIN:
            self._waiting.seek(0)
            with gzip.open(self._waiting, "rb") as plain:
                files.add("rows.jsonl", iter(functools.partial(plain.read, _CHUNK), b""))
        files.add_text("rows.schema.json", json.dumps(row_schema(), indent=2))
