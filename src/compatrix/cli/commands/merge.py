"""Add the rows of other runs to the store, and report what is missing."""

import argparse
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from compatrix.cli import flags
from compatrix.cli.output import print_rows, print_table, say
from compatrix.cli.selection import select_cells, select_checks
from compatrix.config.overrides import DEFAULT_FILE
from compatrix.errors import InputError
from compatrix.model.row import Row, now
from compatrix.results import jsonl, summary
from compatrix.results.merge import merge, merge_into, missing, uneven
from compatrix.results.store import Store
from compatrix.system.redact import printable

_MAX_LISTED = 20


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", type=Path, metavar="FILE", help="JSONL, or another run's --out folder")
    flags.add_matrix(parser, relax=False)
    flags.add_selection(parser)
    flags.add_output(parser)
    add("--strict", action="store_true", help="a check that is missing or did not run is a failure")


def run(arguments: argparse.Namespace) -> int:
    # All is read before anything is stored, so that a damaged file leaves the store as it was.
    given = merge(row for file in arguments.files for row in jsonl.read_rows(file))
    rows = list(flags.selected_rows(arguments, given))
    if not rows:
        raise InputError("the selection matches no row" if given else "the files hold no rows")
    has_matrix = arguments.matrix or arguments.profile or arguments.axis or DEFAULT_FILE.exists()
    matrix = flags.matrix(arguments) if has_matrix else None
    cells = select_cells(arguments, matrix)[0] if matrix else []
    checks = select_checks(arguments, matrix) if matrix else []
    with Store(flags.run_options(arguments).out) as store:
        rows = list(flags.selected_rows(arguments, merge_into(store, rows)))
    # A matrix.yaml that merely lies in this folder may have nothing to do with these rows.
    named = arguments.matrix or arguments.profile or arguments.axis
    if named or {cell.id for cell in cells} & {row.cell for row in rows}:
        gaps = list(flags.selected_rows(arguments, missing(rows, cells, checks)))
    else:
        gaps = list(uneven(rows))
        say("note: these rows have no matrix here, so a cell with no row at all is not missed")
    table = sorted([*rows, *(replace(gap, time=now()) for gap in gaps)], key=lambda row: row.key)
    (print_rows if arguments.json else print_table)(table)
    _report(gaps, rows)
    say(f"{len(rows):,} rows are in {arguments.out}")
    return summary.exit_status(table, strict=arguments.strict)


def _report(gaps: Sequence[Row], rows: Sequence[Row]) -> None:
    cells = Counter(gap.cell for gap in gaps)
    for cell, count in list(cells.items())[:_MAX_LISTED]:
        say(f"missing: {count:,} of the checks of {printable(cell)}")
    if len(cells) > _MAX_LISTED:
        say(f"missing: checks of {len(cells) - _MAX_LISTED:,} more cells")
    for outcome in ("not-run", "error"):
        if count := sum(row.outcome == outcome for row in rows):
            say(f"without a verdict: {count:,} {outcome}")
