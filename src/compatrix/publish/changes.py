"""What changed between two runs, as text or Markdown."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from compatrix.publish.markdown import escape
from compatrix.results.diff import KINDS, Change, grouped, suspects
from compatrix.system.redact import printable

_MAX_FINDINGS = 30
_MAX_NAMES = 8


def render(changes: Sequence[Change], *, markdown: bool) -> str:
    return "\n".join(_lines(changes, markdown=markdown)).strip() or "No verdict changed."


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
