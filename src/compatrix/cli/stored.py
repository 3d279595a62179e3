"""The stored rows that a command's flags choose."""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path

from compatrix.cli import flags
from compatrix.errors import InputError
from compatrix.model.row import Row
from compatrix.model.selection import Selection
from compatrix.results import jsonl, rowsets
from compatrix.results.store import Store


def stored_rows(
    arguments: argparse.Namespace,
    files: Sequence[Path],
    *,
    logs: bool,
    history: bool = False,
    merged: bool = True,
) -> Iterator[Row]:
    """From the files, or else from `--out`, each with its `out_of_date` set.

    They come cell by cell, or with `history` as they were written. Unless `merged`, every run
    that the files hold of a check comes. A selection that matches nothing is an error, and so are
    files with no row.
    """
    selection = flags.selection(arguments)
    cells = _profile_cells(arguments)
    seen = False
    if not files and not arguments.out.is_dir():
        raise InputError(f"{arguments.out}: no results here yet; `compatrix run` makes them")
    with rowsets.opened(files or [arguments.out]) as stored:
        if files and not stored.cell_ids():
            raise InputError("the files hold no rows")
        staleness = rowsets.staleness_of(stored, arguments.matrix)
        if history:
            rows = _every_run(files, arguments.out, logs)
        else:
            rows = _by_cell(stored, selection, logs, merged)
        for row in selection.rows(rows):
            if cells is None or row.cell in cells:
                seen = True
                yield staleness.mark(row)
    if not seen and (selection.narrows or cells is not None):
        raise InputError("the selection matches no stored row; `compatrix results` shows them all")


def _by_cell(
    stored: rowsets.Union, selection: Selection, logs: bool, merged: bool
) -> Iterator[Row]:
    cells = sorted(set(selection.cells)) or stored.cell_ids()
    stored = stored.narrowed(cells, selection)
    rows_in = stored.rows_in if merged else stored.every_run_in
    for cell in cells:
        yield from rows_in(cell, logs=logs)


def _every_run(files: Sequence[Path], out: Path, logs: bool) -> Iterator[Row]:
    for file in files:
        yield from jsonl.read_rows(file)
    if not files:
        with Store(out, create=False) as store:
            yield from store.rows(logs=logs, history=True)


def _profile_cells(arguments: argparse.Namespace) -> set[str] | None:
    """`--profile` narrows the rows to that profile's cells."""
    if not arguments.profile:
        return None
    from compatrix.cli.selection import select_cells

    cells, _ = select_cells(arguments, flags.matrix(arguments))
    return {cell.id for cell in cells}
