"""Tables for a README, an issue or a step summary."""

import re
from collections.abc import Iterable, Sequence

from compatrix.model.outcome import FAILURES
from compatrix.publish.folding import fold
from compatrix.publish.grid import Grid
from compatrix.publish.words import LEGEND
from compatrix.system.redact import printable, without_credentials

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
        titles.append("<br>".join(map(escape, words)) or "outcome")
    lines, remarks = fold(grid.lines(), _MAX_LINES, failures_only=grid.failures_only)
    has_makers = any(line.maker for line in lines)
    body = []
    for line in lines:
        names = [line.label, line.route, line.maker] if has_makers else [line.label, line.route]
        body.append([*map(escape, names), *map(_outcome, line.words)])
    head = ["case", "route", "maker"] if has_makers else ["case", "route"]
    return [table([*head, *titles], body) if body else "", *map(escape, remarks)]


def _by_cell(grid: Grid) -> str:
    cells = grid.summed_cells()
    if not cells:
        return ""
    headings, totals = grid.headings(cells), grid.totals(cells)
    columns = [map(escape, values) for values in headings.values()]
    columns += [map(_outcome, values) for values in totals.values()]
    return table([escape(name) for name in (*headings, *totals)], zip(*columns, strict=True))


def _findings(grid: Grid) -> list[str]:
    findings = grid.findings()
    shown = findings[:_MAX_FINDINGS]
    body = []
    for finding, place in zip(shown, grid.places(shown), strict=True):
        body.append([_outcome(finding.word), *map(escape, (finding.cause, finding.checks, place))])
    parts = [table(["outcome", "cause", "checks", "where"], body)] if body else []
    if len(findings) > len(shown):
        parts.append(f"And {len(findings) - len(shown):,} more causes.")
    return parts


def escape(text: str) -> str:
    """Text that stays text in a table cell."""
    # Once it is escaped, a secret is no longer found.
    text = " ".join(without_credentials(printable(text)).split())
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*\[\]|~$!@#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _outcome(word: str) -> str:
    return f"**{escape(word)}**" if re.split("[ *]", word)[0] in FAILURES else escape(word)


def table(head: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in (head, ["---"] * len(head), *body))
