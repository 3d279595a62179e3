"""Rows as CSV."""

import csv
import functools
import itertools
import json
import operator
import pickle
import tempfile
from collections.abc import Iterable
from typing import TextIO

from compatrix.model.axes import SYMBOLS
from compatrix.model.row import Row
from compatrix.system.redact import printable

_FIELDS = (
    *("route", "stage", "outcome", "cause", "known", "execution", "reused_from"),
    *("seconds", "peak_memory", "time", "command", "inputs", "witness", "blocked_by"),
    "out_of_date",
)
_AFTER_AXES = (
    "patches",
    "case",
    "options",
    *_FIELDS,
    "made_with",
    "metrics",
    "resolved",
    "outcome_was",
)
_field_values = operator.attrgetter(*_FIELDS)


def write(rows: Iterable[Row], stream: TextIO) -> None:
    # The header names every axis, so the lines wait in a file until the last row has come.
    axes: dict[str, str] = {}
    batches = 0
    with tempfile.TemporaryFile() as waiting:
        for (cell, its_axes), group in itertools.groupby(rows, lambda row: (row.cell, row.axes)):
            axes.update(its_axes)
            pickle.dump((cell, its_axes, [_values(row.exported()) for row in group]), waiting)
            batches += 1
        writer = csv.writer(stream, lineterminator="\n")
        writer.writerow(map(_inert, ["cell", *axes, *_AFTER_AXES]))
        waiting.seek(0)
        for _ in range(batches):
            cell, its_axes, lines = pickle.load(waiting)
            start = [_inert(cell), *(_inert(its_axes.get(axis, "")) for axis in axes)]
            writer.writerows(start + line for line in lines)


def _values(row: Row) -> list[object]:
    """One for each of `_AFTER_AXES`."""
    resolved = []
    for axis, value in row.axes.items():
        if value in SYMBOLS and axis in row.packages:
            resolved.append(f"{axis} {row.packages[axis]}")
    values = [" ".join(row.patches), row.case, _json(row.options), *_field_values(row)]
    values += [_json(row.made_with), _json(row.metrics), ", ".join(resolved), row.outcome_was]
    return [_inert(value) if isinstance(value, str) else value for value in values]


def _json(mapping: object) -> str:
    return json.dumps(mapping) if mapping else ""


@functools.lru_cache(maxsize=4096)
def _inert(text: str) -> str:
    """A spreadsheet runs a cell that starts like a formula."""
    # The writer leaves a carriage return unquoted, and what followed it would start a new row.
    text = str(text) if text.isprintable() else printable(text)
    formula = text.lstrip().startswith(("=", "+", "-", "@")) or text[:1] in ("\t", "\n")
    return f"'{text}" if formula else text
