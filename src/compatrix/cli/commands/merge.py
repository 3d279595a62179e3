"""Add the rows of other runs to the store, and report what is missing."""

import argparse
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from compatrix.cli import flags
from compatrix.cli.output import print_grid, print_rows, say
from compatrix.cli.selection import select_cells, select_checks
from compatrix.config.overrides import DEFAULT_FILE
from compatrix.errors import InputError
from compatrix.model.cell import Cell
from compatrix.model.ending import ending
from compatrix.model.outcome import Outcome
from compatrix.model.row import GONE, Row, now
from compatrix.publish.agreement import disagreements
from compatrix.publish.grid import Grid
from compatrix.results import merge, rowsets, summary
from compatrix.results.counting import NO_VERDICT
from compatrix.results.database import Database
from compatrix.results.outline import Checks, Outline
from compatrix.results.rowset import RowSet
from compatrix.results.staleness import Staleness
from compatrix.results.store import Store
from compatrix.system.redact import printable

_MAX_LISTED = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="JSONL, Parquet or an --out folder")
    flags.add_matrix(parser, relax=False)
    flags.add_selection(parser)
    flags.add_output(parser)
    add("--strict", action="store_true", help="a check that is missing or did not run is a failure")


def run(arguments: argparse.Namespace) -> int:
    selection = flags.selection(arguments)
    with Database() as db:
        given = arrived = rowsets.loaded(db, rowsets.sources_of(db, arguments.files))
        ids = given.cell_ids()
        if not ids:
            raise InputError("the files hold no rows")
        if selection.narrows:
            arrived = rowsets.of_rows(db, rowsets.selected_rows(given, selection))
            if not arrived.cell_ids():
                raise InputError("the selection matches no row")
        cells, wanted = _planned(arguments)
        store = db.keep_open(Store(flags.run_options(arguments).out))
        with store.transaction():
            merge.merge_into(store, arrived, db)
            rows = store.with_merged(db)
            # The rows that were left out still tell which ones are out of date.
            staleness = Staleness(rows, given, file=arguments.matrix)
            gaps = _gap_finder(arguments, cells, wanted, ids + rows.cell_ids())
            report = _Report(arguments, gaps)
            for outline in rowsets.outlines(rows, selection, staleness):
                report.add(outline)
        report.add_gaps()
        if arguments.json:
            print_rows(map(staleness.mark, report.every_row(rows)))
        else:
            print_grid(report.grid)
    report.say_what_lacks()
    return report.status()


def _names_matrix(arguments: argparse.Namespace) -> bool:
    return bool(arguments.matrix or arguments.profile or arguments.axis)


def _planned(arguments: argparse.Namespace) -> tuple[list[Cell], merge.Checks]:
    if not _names_matrix(arguments) and not DEFAULT_FILE.exists():
        return [], {}
    matrix = flags.matrix(arguments)
    cells, _ = select_cells(arguments, matrix)
    return cells, merge.wanted_checks(select_checks(arguments, matrix))


def _gap_finder(
    arguments: argparse.Namespace, cells: list[Cell], wanted: merge.Checks, ids: Iterable[str]
) -> merge.Gaps:
    # A matrix.yaml that merely lies in this folder may have nothing to do with these rows.
    if _names_matrix(arguments) or {cell.id for cell in cells}.intersection(ids):
        return merge.Gaps(cells, wanted)
    say("note: these rows have no matrix here, so a cell with no row at all is not missed")
    return merge.Gaps()


class _Report:
    """What is said of the merged table, gathered one cell at a time."""

    def __init__(self, arguments: argparse.Namespace, gaps: merge.Gaps) -> None:
        self._arguments, self._gaps = arguments, gaps
        self._selection = flags.selection(arguments)
        self.grid = Grid()
        self._outcomes: Counter[Outcome] = Counter()
        self._missing: Counter[str] = Counter()
        self._stored = self._outdated = 0
        # One row for each route and outcome, known or not, failure or not, decides the exit status.
        self._kinds: dict[tuple[str, Outcome, bool, bool], Row] = {}
        self._passed: set[Checks] = set()

    def add(self, outline: Outline) -> None:
        self.grid.add(*outline)
        self._gaps.add(*outline)
        self._stored += outline.size
        self._passed.update(some.checks for some in outline.passes)
        for row in outline.rows:
            if not row.out_of_date:
                self._outcomes[row.outcome] += 1
                self._kinds[row.route, row.outcome, row.known, summary.is_failure(row)] = row
            elif row.out_of_date not in GONE:
                self._outdated += 1
                self._count_as_not_run(row)

    def _count_as_not_run(self, row: Row) -> None:
        kind = (row.route, Outcome.NOT_RUN, False, False)
        if kind not in self._kinds:
            cause = "out of date" if row.out_of_date else row.cause
            self._kinds[kind] = replace(row, outcome=Outcome.NOT_RUN, cause=cause, known=False)

    def _gaps_in(self, cell: str) -> list[Row]:
        return list(self._selection.rows(self._gaps.rows_in(cell)))

    def add_gaps(self) -> None:
        for cell in self._gaps.cell_ids():
            rows = self._gaps_in(cell)
            if rows:
                self.grid.add(rows)
                self._missing[cell] = len(rows)
                for row in rows:
                    self._count_as_not_run(row)

    def every_row(self, stored: RowSet) -> Iterator[Row]:
        time = now()
        cells = sorted({*stored.cell_ids(), *self._missing})
        for cell, own in zip(cells, stored.rows_of(cells), strict=True):
            rows = list(self._selection.rows(own))
            if cell in self._missing:
                rows += [replace(gap, time=time) for gap in self._gaps_in(cell)]
                rows.sort(key=lambda row: row.key)
            yield from rows

    def say_what_lacks(self) -> None:
        if self._arguments.json:
            for text in disagreements(self.grid.agreement):
                say(printable(text))
        for cell, count in list(self._missing.items())[:_MAX_LISTED]:
            say(f"missing: {count:,} of the checks of {printable(cell)}")
        if len(self._missing) > _MAX_LISTED:
            say(f"missing: checks of {len(self._missing) - _MAX_LISTED:,} more cells")
        for outcome in NO_VERDICT:
            if self._outcomes[outcome]:
                say(f"without a verdict: {self._outcomes[outcome]:,} {outcome}")
        if self._outdated:
            say(f"without a verdict: {self._outdated:,} out of date")
        say(f"{self._stored:,} rows are in {self._arguments.out}")

    def status(self) -> int:
        rows = list(self._kinds.values())
        for checks in self._passed:
            rows += checks.samples
        checked = summary.checked(rows) + self.grid.agreement.checked()
        status, reason = ending(
            checked, strict=self._arguments.strict, routes=self._arguments.route
        )
        if reason:
            say(printable(reason))
        return status
