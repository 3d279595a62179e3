"""Compare two sets of rows, and exit 1 on a regression."""

import argparse
import contextlib
import functools
import json
import sys
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from compatrix.cli import flags, streams
from compatrix.errors import InputError
from compatrix.model.selection import Selection
from compatrix.publish.changes import render
from compatrix.publish.site.folder import Folder
from compatrix.publish.site.scrub import AsPublished
from compatrix.publish.site.verdicts import Verdicts
from compatrix.results import rowsets
from compatrix.results.database import Database
from compatrix.results.diff import KINDS, Change, has_regression
from compatrix.results.rowset import RowList, RowSet
from compatrix.results.sides import Side, what_may_differ
from compatrix.results.staleness import Staleness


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
        before, held = _opened(db, arguments.before)
        after, _ = _opened(db, arguments.after)
        staleness = functools.cache(lambda: Staleness(after.rows))
        old, new = what_may_differ(before, after, held.cell_ids(), staleness)
        if _is_site(arguments.before) != _is_site(arguments.after):
            old, new = AsPublished(old), AsPublished(new)
        if after.is_empty and not before.is_empty:
            raise InputError(f"{arguments.after}: it holds no rows")
        if after.is_empty:
            raise InputError("there is no row to compare")
        if selection.narrows and not _has_any(selection, [new, old, held], [after, before]):
            raise InputError(
                "there is no row to compare: the selection matches none on either side"
            )
        changes = selected(Verdicts(old, held).changes(new, staleness))
        if arguments.json:
            _print_json(changes)
        else:
            print(render(changes, markdown=arguments.format == "markdown"))
    return int(regressed)


def _is_site(path: Path) -> bool:
    return path.is_dir() and bool(Folder(path).history)


def _opened(db: Database, path: Path) -> tuple[Side, RowSet]:
    """The rows as they ran, and for a site the last verdict of each check that has none there."""
    if _is_site(path):
        # It is slow to import.
        from compatrix.publish.site import history_file

        earlier = history_file.read(Folder(path), db)
        return Side(db, earlier.rows), earlier.held
    return Side(db, path), RowList(())


def _has_any(selection: Selection, at_hand: list[RowSet], sides: list[Side]) -> bool:
    if any(rowsets.has_any(rows, selection) for rows in at_hand):
        return True
    return any(rowsets.has_any(side.rows, selection) for side in sides)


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
