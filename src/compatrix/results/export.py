"""The rows of a site: as outlines for its pages, and as Parquet for its readers."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from compatrix.model.row import FIELDS, Row
from compatrix.model.selection import Selection
from compatrix.results import codec, parquet, rowsets
from compatrix.results.database import Database, columns, is_among
from compatrix.results.outline import Outline
from compatrix.results.rowset import RowList, RowSet
from compatrix.results.staleness import Staleness
from compatrix.results.table import Table, are_many

_ORDER = """ORDER BY cell, "case" NULLS FIRST, options, route, made_with NULLS FIRST, command"""
#: Sorting more would take a third of the time of `publish`. They keep the order of their files.
_MOST_SORTED = 100_000


class Export:
    """Built rows wait as JSONL. Passes that are not built go from Parquet to Parquet."""

    def __init__(
        self,
        db: Database,
        rows: RowSet,
        selection: Selection | None = None,
        staleness: Staleness | None = None,
    ) -> None:
        self.db, self.count = db, 0
        self._selection, self._staleness = selection or Selection(), staleness or Staleness()
        if not isinstance(rows, RowList) and are_many(rows):
            rows = Table.of(db, rows)
        self._rows = rows.narrowed(self._selection)
        self._built = db.new_file()
        self._is_pass = "false"
        self._stacks: list[int] = []

    def outlines(self, scrub: Callable[[Row], Row], signs: Sequence[str]) -> Iterator[Outline]:
        """With their logs. `scrub` sees all but the passes that have none of the texts `signs`."""
        cells = rowsets.selected_cells(self._rows, self._selection)
        if isinstance(self._rows, Table):
            self._is_pass = self._rows.public_passes(signs)
            outlines = self._rows.whole_outlines(cells, self._is_pass)
        else:
            outlines = map(Outline, self._rows.rows_of(cells))
        with self._built.open("wb") as stream:
            for outline in rowsets.chosen(outlines, self._selection, self._staleness):
                self.count += outline.size
                self._stacks += [some.number for some in outline.passes]
                passed = {id(some.row) for some in outline.passes}
                rows = []
                for row in outline.rows:
                    if id(row) in passed:
                        rows.append(row)
                    else:
                        rows.append(scrub(row))
                        stream.write(codec.encode(rows[-1].exported()) + b"\n")
                yield Outline(rows, outline.passes)

    def parquet(self) -> Path:
        """Of the rows that `outlines` gave. The file lasts as long as `db`."""
        built = parquet.File(self.db, parquet.staged(self.db, [self._built]))
        query = f"SELECT {columns(FIELDS)} FROM {built.relation}"
        if isinstance(self._rows, Table):
            stacks = is_among("stack", self._stacks, "UBIGINT")
            passes = f"{self._rows.view} WHERE {self._is_pass} AND {stacks}"
            query += f" UNION ALL SELECT {columns(FIELDS)} FROM {passes}"
        view = self.db.create("VIEW", query)
        if self.count <= _MOST_SORTED:
            return parquet.published(self.db, view, _ORDER)
        with self.db.writing_in_parallel():
            return parquet.published(self.db, view)
