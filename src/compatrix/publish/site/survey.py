"""What must be known of all the rows before the first cell's pages can be made."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from compatrix.model.keys import case_of
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.publish.site.cells import Cells
from compatrix.publish.site.coverage import Places
from compatrix.publish.site.facts import FACT_CASES
from compatrix.publish.site.history import case_name
from compatrix.results.merge import NO_VERDICT, Gaps
from compatrix.results.shelf import Shelf


class Survey:
    """Takes rows one cell at a time, and leaves them on the shelf."""

    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf
        self.cells = Cells()
        self.places = Places()
        self.fact_rows: list[Row] = []
        #: For each case, the hashes with which it ran.
        self.hashes: dict[str, set[str]] = defaultdict(set)
        #: For each case, how many of its checks passed, failed and did not run.
        self.counts: dict[str, list[int]] = {}
        #: The cells that have a check with no verdict.
        self.waiting: set[str] = set()
        self._gaps = Gaps()

    def add(self, rows: Sequence[Row]) -> None:
        cell = rows[0].cell
        # Two ids become one if they differ only in what is private.
        whole_cell = [*self.shelf.rows_in(cell), *rows]
        self.shelf.add(rows)
        self.cells.add(whole_cell)
        self._gaps.add(whole_cell)
        self.places.add(rows)
        for row in rows:
            self._count(row)
            if row.case in FACT_CASES:
                self.fact_rows.append(replace(row, log=""))
            if row.case and row.case_hash and not row.out_of_date:
                self.hashes[case_of(row.case)].add(row.case_hash)
            if row.outcome in NO_VERDICT:
                self.waiting.add(cell)

    def _count(self, row: Row) -> None:
        counts = self.counts.setdefault(case_name(row), [0, 0, 0])
        if row.outcome == Outcome.PASS:
            counts[0] += 1
        elif row.failed:
            counts[1] += 1
        else:
            counts[2] += 1

    def shown_in(self, cell: str) -> list[Row]:
        """A cell's rows, and then a `not-run` one for each check that it lacks."""
        return self.shelf.rows_in(cell) + self._gaps.rows_in(cell)
