"""Print stored results as a table, Markdown, JSONL, Parquet, CSV or JUnit."""

import argparse
import itertools
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path

from compatrix.cli import flags, stored, streams
from compatrix.cli.output import print_grid, print_rows
from compatrix.errors import InputError
from compatrix.model.row import Row
from compatrix.publish import markdown, spreadsheet
from compatrix.publish.grid import Grid
from compatrix.publish.words import only_failures
from compatrix.results import jsonl, parquet
from compatrix.results.database import Database


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", type=Path, metavar="FILE", help="JSONL or Parquet, not the store")
    formats = ["table", "markdown", "jsonl", "parquet", "csv", "junit"]
    add("-f", "--format", choices=formats, default="table", help="default: table")
    add("--history", action="store_true", help="every run of each check, not just the latest")
    flags.add_failures(parser)
    flags.add_matrix_file(parser)
    flags.add_selection(parser)
    flags.add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    form = "json" if arguments.json and arguments.format == "table" else arguments.format
    if form == "parquet" and sys.stdout.isatty():
        raise InputError("Parquet is no text; send it to a file with `> rows.parquet`")
    with stored.opened(arguments, arguments.files) as rows:
        if form in ("table", "markdown"):
            _print_table(rows, arguments, form)
        elif arguments.history and form != "junit":
            _print_rows(rows.history(), arguments, form)
        else:
            _print_rows(rows.rows(logs=form != "csv"), arguments, form)
    return 0


def _print_rows(rows: Iterable[Row], arguments: argparse.Namespace, form: str) -> None:
    # Reading the first row finds an empty selection before anything is printed.
    rows = itertools.chain(list(itertools.islice(rows, 1)), rows)
    streams.stop_when_unread()
    streams.use_utf8()
    streams.already_masked()
    if arguments.failures:
        rows = only_failures(rows)
    if form == "json":
        print_rows(rows)
    elif form == "jsonl":
        sys.stdout.writelines(jsonl.lines(rows))
    elif form == "parquet":
        with Database() as db, parquet.write_rows(rows, db).open("rb") as file:
            shutil.copyfileobj(file, sys.stdout.buffer)
    elif form == "junit":
        # Its XML library imports an HTTP client.
        from compatrix.publish import junit

        junit.write(rows, sys.stdout)
    else:
        spreadsheet.write(rows, sys.stdout)


def _print_table(rows: stored.Stored, arguments: argparse.Namespace, form: str) -> None:
    grid = Grid(failures_only=arguments.failures)
    for outline in rows.outlines():
        grid.add(*outline)
    streams.stop_when_unread()
    if form == "table":
        print_grid(grid)
    else:
        streams.use_utf8()
        streams.already_masked()
        sys.stdout.write(markdown.render(grid))
