"""Compare two sets of rows, and exit 1 on a regression."""

import argparse
import contextlib
import json
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from compatrix.cli import flags, streams
from compatrix.errors import InputError
from compatrix.publish.changes import render
from compatrix.publish.site import history_file
from compatrix.publish.site.folder import Folder
from compatrix.results import rowsets
from compatrix.results.database import Database
from compatrix.results.diff import KINDS, Change, changes_between, has_regression
from compatrix.results.rowset import RowSet


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("before", type=Path, metavar="A", help="JSONL, Parquet, an --out folder or a site")
    add("after", type=Path, metavar="B", help="the later rows, in any of these forms")
    add("-f", "--format", choices=["text", "markdown"], default="text", help="default: text")
    flags.add_selection(parser)
    add("--json", action="store_true", help="print every change as JSON")


def run(arguments: argparse.Namespace) -> int:
    selection = flags.selection(arguments)
    regressed = False

    def selected(changes: Iterable[Change]) -> Iterator[Change]:
        nonlocal regressed
        for change in changes:
            if any(map(selection.has_row, change.rows_concerned)):
                regressed = regressed or has_regression([change])
                yield change

    with Database() as db:
        before, after = _opened(db, arguments.before), _opened(db, arguments.after)
        if before.cell_ids() and not after.cell_ids():
            raise InputError(f"{arguments.after}: it holds no rows")
        if not rowsets.has_any(after, selection) and not rowsets.has_any(before, selection):
            why = ""
            if selection.narrows:
                why = ": the selection matches none on either side"
            raise InputError(f"there is no row to compare{why}")
        changes = selected(changes_between(before, after, lambda: rowsets.staleness_of(after)))
        if arguments.json:
            _print_json(changes)
        else:
            print(render(changes, markdown=arguments.format == "markdown"))
    return int(regressed)


def _opened(db: Database, path: Path) -> RowSet:
    site = Folder(path) if path.is_dir() else None
    if site and site.history:
        return history_file.read(site, db).verdicts
    return rowsets.to_compare(db, path)


def _print_json(changes: Iterable[Change]) -> None:
    """An array in the order of the kinds. Each kind waits in a file: there may be millions."""
    with contextlib.ExitStack() as stack:
        files = {kind: stack.enter_context(tempfile.TemporaryFile("w+")) for kind in KINDS}
        for change in changes:
            files[change.kind].write(json.dumps(change.as_dict()) + "\n")
        streams.already_masked()
        sys.stdout.write("[")
        separator = "\n"
        for file in files.values():
            file.seek(0)
            for line in file:
                sys.stdout.write(separator + line.rstrip())
                separator = ",\n"
        sys.stdout.write("\n]\n")
