"""The stored rows that a command's flags choose."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from compatrix.cli import flags
from compatrix.errors import InputError
from compatrix.model.row import Row
from compatrix.results import jsonl
from compatrix.results.merge import merge
from compatrix.results.store import Store


def stored_rows(
    arguments: argparse.Namespace, files: Sequence[Path], *, logs: bool, history: bool = False
) -> Iterator[Row]:
    """From the files, or else from `--out`. A selection that matches nothing is an error."""
    rows = _of_files(files, history) if files else _of_store(arguments.out, logs, history)
    cells = _cells(arguments)
    seen = False
    for row in flags.selected_rows(arguments, rows):
        if cells is None or row.cell in cells:
            seen = True
            yield row
    narrowed = (arguments.only, arguments.cell, arguments.case, arguments.route, arguments.option)
    if not seen and any(narrowed):
        raise InputError("the selection matches no stored row; `compatrix results` shows them all")


def _of_store(out: Path, logs: bool, history: bool) -> Iterator[Row]:
    with Store(out, create=False) as store:
        yield from store.rows(logs=logs, history=history)


def _of_files(files: Sequence[Path], history: bool) -> Iterator[Row]:
    rows = (row for file in files for row in jsonl.read_rows(file))
    return rows if history else iter(merge(rows))


def _cells(arguments: argparse.Namespace) -> set[str] | None:
    """`--profile` narrows the rows to that profile's cells."""
    if not arguments.profile:
        return None
    from compatrix.cli.selection import select_cells

    return {cell.id for cell in select_cells(arguments, flags.matrix(arguments))[0]}
