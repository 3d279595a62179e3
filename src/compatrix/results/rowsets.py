"""Opening JSONL files, Parquet files and `--out` folders as one set of rows."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from compatrix.model.row import Row
from compatrix.model.selection import Selection
from compatrix.results import jsonl, parquet
from compatrix.results.database import Database
from compatrix.results.outline import Outline
from compatrix.results.rowset import RowList, RowSet, Source
from compatrix.results.staleness import Staleness
from compatrix.results.store import Store
from compatrix.results.table import Table
from compatrix.results.variants import have_one_call

#: This much JSONL is loaded in about the time that DuckDB takes to start.
SMALL_BYTES = 32 * 2**20


def opened(db: Database, paths: Sequence[Path]) -> RowSet:
    """The row that counts for each check. The set lasts as long as `db`."""
    if len(paths) == 1 and paths[0].is_dir():
        return db.keep_open(Store(paths[0], create=False)).with_merged(db)
    rows = loaded(db, sources_of(db, paths))
    if all(path.is_dir() for path in paths):
        for path in paths:
            with Store(path, create=False) as store:
                rows.working_folders = [*rows.working_folders, *store.working_folders]
    return rows


def stored_rows(outs: Sequence[Path]) -> list[Row]:
    """The latest rows of some `--out` folders, with `out_of_date` set."""
    with Database() as db:
        rows = opened(db, outs)
        return list(map(Staleness(rows).mark, rows.rows()))


def of_rows(db: Database, rows: Iterable[Row]) -> RowSet:
    return opened(db, [parquet.spooled(db, rows)])


def sources_of(db: Database, paths: Sequence[Path]) -> list[Source]:
    sources: list[Source] = []
    texts = []
    for path in paths:
        if path.is_dir():
            texts.append(parquet.spooled(db, jsonl.read_rows(path)))
        elif parquet.is_parquet(path):
            sources.append(parquet.File(db, path))
        else:
            texts.append(path)
    if texts:
        sources.append(jsonl.Files(db, texts))
    return sources


def is_small(source: Source) -> bool:
    return isinstance(source, jsonl.Files) and source.size <= SMALL_BYTES


def loaded(db: Database, sources: Sequence[Source]) -> RowSet:
    if all(map(is_small, sources)):
        return RowList(itertools.chain(*(source.rows() for source in sources)))
    return Table.joined([Table.checked(db, source) for source in sources]).merged()


def selected_rows(rows: RowSet, selection: Selection, *, logs: bool = True) -> Iterator[Row]:
    """Cell by cell."""
    rows = rows.narrowed(selection)
    for own in rows.rows_of(selected_cells(rows, selection), logs=logs):
        yield from selection.rows(own)


def selected_cells(rows: RowSet, selection: Selection) -> list[str]:
    return sorted(set(selection.cells)) or rows.cell_ids()


def outlines(rows: RowSet, selection: Selection, staleness: Staleness) -> Iterator[Outline]:
    """Of each cell that has a selected row, with `out_of_date` set."""
    rows = rows.narrowed(selection)
    return chosen(rows.outlines(selected_cells(rows, selection)), selection, staleness)


def chosen(
    outlines: Iterable[Outline], selection: Selection, staleness: Staleness
) -> Iterator[Outline]:
    # The passes that one row stands for have its cell, its packages and its maker.
    by_check, narrows = selection.cases or selection.routes or selection.options, selection.narrows
    for outline in outlines:
        # A table renames the checks of several command lines to tell them apart.
        is_plain = have_one_call(outline.rows) and all(map(staleness.are_current, outline.passes))
        rows, passes = outline if is_plain and not by_check else outline.in_full()
        if narrows:
            rows = list(filter(selection.has_row, rows))
            passes = [some for some in passes if selection.has_row(some.row)]
        if rows:
            yield Outline(list(map(staleness.mark, rows)), passes)


def has_any(rows: RowSet, selection: Selection) -> bool:
    if not selection.narrows:
        return bool(rows.cell_ids())
    return any(outlines(rows, selection, Staleness()))
