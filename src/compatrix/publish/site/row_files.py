"""The rows themselves, as the site offers them."""

import gzip
import json
from pathlib import Path

from compatrix.publish.site.files import Files
from compatrix.publish.site.schema import row_schema
from compatrix.results import jsonl
from compatrix.results.shelf import Shelf

#: GitHub warns of larger files. Above this, the rows are published as Parquet only.
MAX_JSONL = 50 * 2**20


def add(files: Files, shelf: Shelf, parquet: Path) -> None:
    files.add("rows.parquet", [parquet.read_bytes()])
    text = bytearray()
    # Its lines are shorter than the published ones.
    if shelf.path.stat().st_size <= MAX_JSONL:
        for cell in shelf.cell_ids():
            text += "".join(jsonl.lines(shelf.rows_in(cell))).encode()
    if 0 < len(text) <= MAX_JSONL:
        files.add("rows.jsonl", [bytes(text)])
        files.add("rows.jsonl.gz", [gzip.compress(text, compresslevel=6, mtime=0)])
    files.add_text("rows.schema.json", json.dumps(row_schema(), indent=2))
