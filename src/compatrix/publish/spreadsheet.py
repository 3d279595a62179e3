"""Rows as CSV."""

import csv
import functools
import json
from collections.abc import Sequence
from typing import TextIO

from compatrix.model.row import Row
from compatrix.system.redact import printable

_COLUMNS = (
    *("route", "stage", "outcome", "cause", "known", "execution", "reused_from"),
    *("seconds", "peak_memory", "time", "command"),
)


def write(rows: Sequence[Row], stream: TextIO) -> None:
    axes = list(dict.fromkeys(axis for row in rows for axis in row.axes))
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_inert, ["cell", *axes, "patches", "case", "options", *_COLUMNS]))
    for row in rows:
        options = json.dumps(row.options) if row.options else ""
        values = [row.cell, *map(row.axes.get, axes), " ".join(row.patches), row.case, options]
        values += [getattr(row, name) for name in _COLUMNS]
        writer.writerow([_inert(value) if type(value) is str else value for value in values])


@functools.lru_cache(maxsize=4096)
def _inert(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula."""
    # The writer leaves a carriage return unquoted, and what followed it would start a new row.
    text = printable(text)
    formula = text.lstrip().startswith(("=", "+", "-", "@")) or text[:1] in ("\t", "\n")
    return f"'{text}" if formula else text
