"""Compare two sets of rows, and exit 1 on a regression."""

import argparse
import itertools
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from compatrix.cli import flags
from compatrix.cli.output import print_json
from compatrix.errors import InputError
from compatrix.publish.markdown import escape
from compatrix.publish.site.build import published_rows
from compatrix.results import jsonl
from compatrix.results.diff import KINDS, Change, diff, grouped, has_regression, suspects
from compatrix.results.row import Row
from compatrix.system.redact import printable

_MAX_FINDINGS = 30
_MAX_NAMES = 8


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
        lines = _lines(changes, markdown=arguments.format == "markdown")
        print("\n".join(lines).strip() or "No verdict changed.")
    return int(has_regression(changes))


def _rows(path: Path) -> Iterable[Row]:
    return published_rows(path) or jsonl.read_rows(path)


def _lines(changes: Sequence[Change], *, markdown: bool) -> Iterator[str]:
    for kind, own in itertools.groupby(changes, key=lambda change: change.kind):
        groups = grouped(own)
        heading = f"{KINDS[kind]}: {sum(map(len, groups)):,}"
        yield f"\n### {heading}\n" if markdown else f"\n{heading}"
        for group in groups[:_MAX_FINDINGS]:
            first, *rest = map(escape if markdown else _one_line, _finding(group))
            yield f"- {first}" if markdown else f"  {first}"
            yield from (f"  - {line}" if markdown else f"      {line}" for line in rest)
        if len(groups) > _MAX_FINDINGS:
            yield f"\nand {len(groups) - _MAX_FINDINGS:,} more causes; --json has them all"


def _finding(group: Sequence[Change]) -> Iterator[str]:
    first, rows = group[0], [change.row for change in group]
    before, after = (outcome or "no row" for outcome in first.outcomes)
    known = " (known)" if first.row.known else ""
    yield f"{before} → {after}{known}" + (f": {first.cause}" if first.cause else "")
    yield "checks: " + _some(f"{row.label} {row.route}".strip() for row in rows)
    yield "cells: " + _some(row.cell for row in rows)
    if moved := suspects(group):
        yield "moved: " + _some(moved, 30)


def _some(names: Iterable[str], most: int = _MAX_NAMES) -> str:
    distinct = list(dict.fromkeys(names))
    rest = len(distinct) - most
    return ", ".join(distinct[:most]) + (f" and {rest:,} more" if rest > 0 else "")


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())
