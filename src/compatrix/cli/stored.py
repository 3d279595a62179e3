"""The stored rows that a command's flags choose."""

import argparse
import contextlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from compatrix.cli import flags
from compatrix.errors import InputError
from compatrix.model.row import Row
from compatrix.model.selection import Selection
from compatrix.results import jsonl, rowsets
from compatrix.results.database import Database
from compatrix.results.export import Export
from compatrix.results.outline import Outline
from compatrix.results.staleness import Staleness
from compatrix.results.store import Store

_NO_MATCH = "the selection matches no stored row; `compatrix results` shows them all"


class Stored:
    """From the files, or else from `--out`. Each row comes with its `out_of_date` set."""

    def __init__(self, db: Database, arguments: argparse.Namespace, files: Sequence[Path]) -> None:
        self._db, self._files, self._out = db, files, arguments.out
        self._selection = _selection(arguments)
        if not files and not arguments.out.is_dir():
            raise InputError(f"{arguments.out}: no results here yet; `compatrix run` makes them")
        self._rows = rowsets.opened(db, files or [arguments.out])
        if files and not self._rows.cell_ids():
            raise InputError("the files hold no rows")
        self._staleness = Staleness(self._rows, file=arguments.matrix)

    def rows(self, *, logs: bool) -> Iterator[Row]:
        """Cell by cell."""
        return self._marked(rowsets.selected_rows(self._rows, self._selection, logs=logs))

    def history(self) -> Iterator[Row]:
        return self._marked(self._selection.rows(self._every_run()))

    def _every_run(self) -> Iterator[Row]:
        for file in self._files:
            yield from jsonl.read_rows(file)
        if not self._files:
            yield from self._db.keep_open(Store(self._out, create=False)).history(self._db)

    def _marked(self, rows: Iterable[Row]) -> Iterator[Row]:
        row = None
        for row in rows:
            yield self._staleness.mark(row)
        self._check(row is not None)

    def outlines(self) -> Iterator[Outline]:
        outline = None
        for outline in rowsets.outlines(self._rows, self._selection, self._staleness):
            yield outline
        self._check(outline is not None)

    def in_full(self, row: Row) -> Row:
        """One from an outline, with its log and all else."""
        (rows,) = self._rows.rows_of([row.cell])
        return self._staleness.mark(next((one for one in rows if one.key == row.key), row))

    def export(self) -> Export:
        self._check(rowsets.has_any(self._rows, self._selection))
        return Export(self._db, self._rows, self._selection, self._staleness)

    def _check(self, has_rows: bool) -> None:
        if self._selection.narrows and not has_rows:
            raise InputError(_NO_MATCH)


@contextlib.contextmanager
def opened(arguments: argparse.Namespace, files: Sequence[Path] = ()) -> Iterator[Stored]:
    with Database() as db:
        yield Stored(db, arguments, files)


def _selection(arguments: argparse.Namespace) -> Selection:
    """`--profile` narrows the rows to that profile's cells."""
    selection = flags.selection(arguments)
    if not arguments.profile:
        return selection
    from compatrix.cli.selection import select_cells

    cells, _ = select_cells(arguments, flags.matrix(arguments))
    if not cells:
        raise InputError(_NO_MATCH)
    return replace(selection, cells=tuple(cell.id for cell in cells))
