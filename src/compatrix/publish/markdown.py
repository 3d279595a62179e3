"""Tables for a README, an issue or a step summary."""

import re
from collections.abc import Iterable, Sequence

from compatrix.model.outcome import FAILURES
from compatrix.model.row import Row
from compatrix.publish.grid import LEGEND, Grid
from compatrix.system.redact import printable

_MAX_COLUMNS = 12


def render(rows: Sequence[Row]) -> str:
    grid = Grid(rows)
    headings = grid.headings()
    if len(grid.cells) <= _MAX_COLUMNS:
        titles = [
            "<br>".join(
                escape(values[n] if axis == "pins" else f"{axis} {values[n]}")
                for axis, values in headings.items()
                if values[n]
            )
            for n in range(len(grid.cells))
        ]
        body = [[escape(x.case), escape(x.route), *map(_outcome, x.words)] for x in grid.lines()]
        main = table(["case", "route", *(title or "outcome" for title in titles)], body)
    else:
        totals = grid.totals()
        columns = [map(escape, v) for v in headings.values()]
        columns += [map(_outcome, v) for v in totals.values()]
        main = table([*map(escape, headings), *totals], zip(*columns, strict=True))
    parts = [escape(grid.shared), main]
    if findings := grid.findings():
        body = [[_outcome(f.outcome), *map(escape, (f.cause, f.checks, f.cells))] for f in findings]
        parts.append(table(["outcome", "cause", "checks", "where"], body))
    legend = f" ({LEGEND})" if any(row.known for row in rows) else ""
    return "\n\n".join(filter(None, [*parts, escape(grid.count() + legend)])) + "\n"


def escape(text: str) -> str:
    """Text that stays text in a table cell."""
    text = " ".join(printable(text).split())
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[\\`*\[\]|~$!@#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _outcome(word: str) -> str:
    return f"**{escape(word)}**" if re.split("[ *]", word)[0] in FAILURES else escape(word)


def table(head: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in (head, ["---"] * len(head), *body))
