"""Tables for a README, an issue or a step summary."""

import re

from compatrix.model.outcome import FAILURES
from compatrix.publish.folding import fold
from compatrix.publish.grid import Grid
from compatrix.publish.table import Stacked, Strong, Table, escape
from compatrix.publish.words import LEGEND

_MAX_COLUMNS = 12
_MAX_LINES = 500
_MAX_FINDINGS = 200


def render(grid: Grid) -> str:
    parts = [escape(grid.shared)]
    parts += _by_check(grid) if len(grid.cells) <= _MAX_COLUMNS else [_by_cell(grid)]
    parts += _findings(grid)
    parts += map(escape, grid.notes())
    legend = f" ({LEGEND})" if grid.has_known else ""
    parts.append(escape(grid.count() + legend))
    return "\n\n".join(part for part in parts if part) + "\n"


def _by_check(grid: Grid) -> list[str]:
    cells = grid.cells
    headings = grid.headings(cells)
    titles = []
    for number in range(len(cells)):
        words = []
        for axis, values in headings.items():
            if values[number]:
                words.append(values[number] if axis == "pins" else f"{axis} {values[number]}")
        titles.append(Stacked("\n".join(words) or "outcome"))
    lines, remarks = fold(grid, _MAX_LINES)
    has_makers = any(line.maker for line in lines)
    body = []
    for line in lines:
        names = [line.label, line.route, line.maker] if has_makers else [line.label, line.route]
        body.append([*names, *map(_outcome, line.words)])
    head = ["case", "route", "maker"] if has_makers else ["case", "route"]
    return [Table([*head, *titles], body).as_markdown() if body else "", *map(escape, remarks)]


def _by_cell(grid: Grid) -> str:
    cells = grid.summed_cells()
    if not cells:
        return ""
    headings, totals = grid.headings(cells), grid.totals(cells)
    columns = [*headings.values(), *(list(map(_outcome, values)) for values in totals.values())]
    return Table([*headings, *totals], list(zip(*columns, strict=True))).as_markdown()


def _findings(grid: Grid) -> list[str]:
    findings, more = grid.findings(_MAX_FINDINGS)
    head = ["outcome", "cause", "checks", "where"]
    if any(finding.advice for finding in findings):
        verbs = sorted({finding.verb for finding in findings if finding.advice}, reverse=True)
        head.append(f"{' or '.join(verbs)} with")
    body = [[_outcome(finding.word), *finding[1 : len(head)]] for finding in findings]
    parts = [Table(head, body).as_markdown()] if body else []
    if more:
        parts.append(f"And {more:,} more causes.")
    return parts


def _outcome(word: str) -> str:
    return Strong(word) if re.split("[ *]", word)[0] in FAILURES else word
