"""Tables that fit a terminal."""

import textwrap
from collections.abc import Iterator, Sequence

from compatrix.model.outcome import FAILURES
from compatrix.model.row import Row
from compatrix.publish.grid import LEGEND, Grid
from compatrix.system.redact import printable

_MAX_BLOCKS = 2
_MAX_CELLS = 24
_MAX_FINDINGS = 40


def render(rows: Sequence[Row], width: int, *, colour: bool = False) -> str:
    """Each check against each cell where that fits; otherwise a line for each cell."""
    grid = Grid(rows)
    paint = _Paint(colour)
    lines = [*textwrap.wrap(printable(grid.shared), width), ""]
    lines += _by_check(grid, width, paint) or _by_cell(grid, width, paint)
    lines += _findings(grid, width, paint)
    legend = f"  ({LEGEND})" if any(row.known for row in rows) else ""
    return "\n".join([*lines, *textwrap.wrap(grid.count() + legend, width)]) + "\n"


class _Paint:
    def __init__(self, colour: bool) -> None:
        self._colour = colour

    def __call__(self, text: str, width: int = 0) -> str:
        """An outcome, padded. The word carries the meaning, and the colour only repeats it."""
        outcome = text.partition(" ")[0]
        code = "31;1" if outcome in FAILURES else "33" if outcome.endswith("*") else "2"
        code = {"pass": "32", "error": "35;1"}.get(outcome, code)
        padding = " " * (width - len(text))
        return f"\x1b[{code}m{text}\x1b[0m{padding}" if self._colour and text else text + padding


def _by_check(grid: Grid, width: int, paint: _Paint) -> list[str]:
    if len(grid.cells) > _MAX_CELLS:
        return []
    headings, lines = grid.headings(), grid.lines()
    left = max(
        [len(name) for name in headings] + [len(line.route) + 2 for line in lines], default=0
    )
    texts = [*headings.values(), *(line.words for line in lines)]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    blocks: list[list[int]] = [[]]
    for column in range(len(widths)):
        if blocks[-1] and left + sum(widths[c] + 2 for c in (*blocks[-1], column)) > width:
            blocks.append([])
        blocks[-1].append(column)
    if len(blocks) > _MAX_BLOCKS:
        return []
    out = []
    for block in blocks:
        for name, values in headings.items():
            out.append("  ".join([name.ljust(left), *(values[c].ljust(widths[c]) for c in block)]))
        out = [*out, "-" * (left + sum(widths[c] + 2 for c in block))] if headings else out
        case = ""
        for line in lines:
            label = f"  {line.route}" if line.case else line.route
            if line.route in ("script", "command") and len(line.case) <= left:
                label = printable(line.case)
            elif line.case != case:
                out += textwrap.wrap(printable(line.case), width)
            case = line.case
            out.append(
                "  ".join([label.ljust(left), *(paint(line.words[c], widths[c]) for c in block)])
            )
        out.append("")
    return [line.rstrip() for line in out]


def _by_cell(grid: Grid, width: int, paint: _Paint) -> list[str]:
    headings, totals = grid.headings(), grid.totals()
    columns = [[name, *values] for name, values in (*headings.items(), *totals.items())]
    widths = [max(map(len, column)) for column in columns]
    split = len(headings)
    # Where one line cannot hold a cell, its outcomes go on a second.
    joint = "  " if sum(widths) + 2 * len(widths) - 2 <= width else "\n    "
    out = []
    for number, texts in enumerate(zip(*columns, strict=True)):
        names = "  ".join(map(str.ljust, map(printable, texts[:split]), widths))
        words = "  ".join(map(paint if number else str.ljust, texts[split:], widths[split:]))
        out.append((names if joint == "  " else names.rstrip()) + joint + words.rstrip())
    return [*out, ""]


def _findings(grid: Grid, width: int, paint: _Paint) -> Iterator[str]:
    findings = grid.findings()
    indent = {"initial_indent": "    ", "subsequent_indent": "    "}
    for finding in findings[:_MAX_FINDINGS]:
        text = printable(f"{finding.outcome}: {finding.cause}")
        first, *rest = textwrap.wrap(text, width, subsequent_indent="    ", max_lines=4)
        yield paint(finding.outcome) + first.removeprefix(finding.outcome)
        yield from rest
        where = printable(f"{finding.checks}; in {finding.cells}")
        yield from textwrap.wrap(where, width, break_on_hyphens=False, **indent)  # type: ignore[arg-type]
    if len(findings) > _MAX_FINDINGS:
        yield f"and {len(findings) - _MAX_FINDINGS} more causes; narrow with --case or --only"
    if findings:
        yield ""
