"""The rows themselves, as the site offers them."""

import gzip
import json
from pathlib import Path

from compatrix.publish.site.files import Files
from compatrix.publish.site.schema import row_schema
from compatrix.results.jsonl import spaced

#: GitHub warns of larger files. Above this, the rows are published as Parquet only.
MAX_JSONL = 50 * 2**20


def add(files: Files, jsonl: Path, parquet: Path) -> None:
    files.add("rows.parquet", [parquet.read_bytes()])
    if jsonl.stat().st_size <= MAX_JSONL:
        text = b"".join(map(spaced, jsonl.read_bytes().splitlines()))
        files.add("rows.jsonl", [text])
        files.add("rows.jsonl.gz", [gzip.compress(text, compresslevel=6, mtime=0)])
    files.add_text("rows.schema.json", json.dumps(row_schema(), indent=2))
