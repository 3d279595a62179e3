"""Compare two sets of rows, and exit 1 on a regression."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from compatrix.cli import flags
from compatrix.cli.output import print_json
from compatrix.errors import InputError
from compatrix.model.row import Row
from compatrix.publish.changes import render
from compatrix.publish.site.build import published_rows
from compatrix.results import jsonl
from compatrix.results.diff import diff, has_regression


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("before", type=Path, metavar="A", help="JSONL, an --out folder or a published site")
    add("after", type=Path, metavar="B", help="the later rows, in any of these forms")
    add("-f", "--format", choices=["text", "markdown"], default="text", help="default: text")
    flags.add_selection(parser)
    add("--json", action="store_true", help="print every change as JSON")


def run(arguments: argparse.Namespace) -> int:
    before, after = (list(_rows(path)) for path in (arguments.before, arguments.after))
    # A selection by version may fit one side only, and a check must be taken from both or neither.
    keys = {row.key for row in flags.selected_rows(arguments, [*before, *after])}
    if not keys:
        raise InputError("there is no row to compare")
    changes = diff(*([row for row in rows if row.key in keys] for rows in (before, after)))
    if arguments.json:
        print_json([change.as_dict() for change in changes])
    else:
        print(render(changes, markdown=arguments.format == "markdown"))
    return int(has_regression(changes))


def _rows(path: Path) -> Iterable[Row]:
    return published_rows(path) or jsonl.read_rows(path)
