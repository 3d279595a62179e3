"""Tables that fit a terminal."""

import textwrap
from collections.abc import Callable, Sequence

from compatrix.model.outcome import FAILURES, Outcome
from compatrix.publish.folding import fold
from compatrix.publish.grid import Grid, Line
from compatrix.publish.table import GAP
from compatrix.publish.words import LEGEND, MAKER_FAILED, OUT_OF_DATE
from compatrix.system.redact import printable

_MAX_COLUMNS = 24
_MAX_BLOCKS = 2
_MAX_LINES = 100
_MAX_FINDINGS = 40
_INDENT = "    "
# A case with one of these has no other route, so its name alone labels its line.
_ONLY_ROUTES = ("script", "command")

_Paint = Callable[[str, int], str]


def render(grid: Grid, width: int, *, colour: bool = False) -> str:
    """Each check against each cell where that fits; otherwise a line for each cell."""
    paint: _Paint = _coloured if colour else str.ljust
    lines = [*textwrap.wrap(printable(grid.shared), width), ""]
    by_check = _by_check(grid, width, paint)
    lines += _by_cell(grid, width, paint) if by_check is None else by_check
    lines += _findings(grid, width, paint)
    lines += _paragraphs(grid.notes(), width)
    legend = f"  ({LEGEND})" if grid.has_known else ""
    lines += textwrap.wrap(grid.count() + legend, width)
    return "\n".join(lines) + "\n"


def _coloured(text: str, width: int) -> str:
    """An outcome, padded. The word carries the meaning, and the colour only repeats it."""
    padding = " " * (width - len(text))
    if not text:
        return padding
    return f"\x1b[{_colour_code(text.partition(' ')[0])}m{text}\x1b[0m{padding}"


def _colour_code(word: str) -> str:
    if word in FAILURES:
        return "31;1"
    if word == Outcome.PASS:
        return "32"
    if word == Outcome.ERROR:
        return "35;1"
    if word.endswith("*") or word in (MAKER_FAILED, OUT_OF_DATE):
        return "33"
    return "2"


def _by_check(grid: Grid, width: int, paint: _Paint) -> list[str] | None:
    """None if the cells do not fit side by side."""
    cells = grid.cells
    if len(cells) > _MAX_COLUMNS:
        return None
    headings = grid.headings(cells)
    lines, remarks = fold(grid, _MAX_LINES)
    if not lines:
        return _paragraphs(remarks, width)
    left = max(map(len, [*headings, *(_indented(line) for line in lines)]))
    texts = [*headings.values(), *(line.words for line in lines)]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    blocks = _blocks(widths, width - left)
    if len(blocks) > _MAX_BLOCKS:
        return None
    out = []
    for block in blocks:
        for name, values in headings.items():
            values = [printable(values[column]).ljust(widths[column]) for column in block]
            out.append(GAP.join([printable(name).ljust(left), *values]))
        if headings:
            out.append("-" * (left + sum(widths[column] + len(GAP) for column in block)))
        above = Line("", "", "", "", ())
        for line in lines:
            titles, label = _labels(line, above, left, width)
            words = [paint(line.words[column], widths[column]) for column in block]
            out += [*titles, GAP.join([printable(label).ljust(left), *words])]
            above = line
        out.append("")
    return [*(text.rstrip() for text in out), *_paragraphs(remarks, width)]


def _indented(line: Line) -> str:
    return f"{_INDENT}{line.maker}" if line.maker else f"{GAP}{line.route}"


def _labels(line: Line, above: Line, left: int, width: int) -> tuple[list[str], str]:
    """The titles that stand over a line, and the label that starts it."""
    if not line.label:
        return [], line.route
    if line.route in _ONLY_ROUTES and not line.maker and len(line.label) <= left:
        return [], line.label
    titles = []
    if line.label != above.label:
        titles += textwrap.wrap(printable(line.label), width)
    if line.maker and (titles or line.route != above.route or not above.maker):
        titles.append(f"{GAP}{printable(line.route)}")
    return titles, _indented(line)


def _blocks(widths: Sequence[int], room: int) -> list[list[int]]:
    """The numbers of the columns, in runs that each fit."""
    blocks: list[list[int]] = [[]]
    used = 0
    for column, width in enumerate(widths):
        if blocks[-1] and used + width + len(GAP) > room:
            blocks.append([])
            used = 0
        blocks[-1].append(column)
        used += width + len(GAP)
    return blocks


def _by_cell(grid: Grid, width: int, paint: _Paint) -> list[str]:
    cells = grid.summed_cells()
    if not cells:
        return []
    names = [[name, *values] for name, values in grid.headings(cells).items()]
    totals = [[name, *values] for name, values in grid.totals(cells).items()]
    name_widths = [max(map(len, column)) for column in names]
    widths = [max(map(len, column)) for column in totals]
    room = width - sum(name_widths) - len(GAP) * (len(names) - 1)
    # Where one line cannot hold a cell, its outcomes go on the next.
    one_line = len(_blocks(widths, room)) == 1 and widths[0] < room
    blocks = _blocks(widths, width if one_line else width - len(GAP))
    out = []
    for number in range(len(cells) + 1):
        texts = []
        for column, column_width in zip(names, name_widths, strict=True):
            texts.append(printable(column[number]).ljust(column_width))
        parts = [GAP.join(texts)]
        pad = paint if number else str.ljust
        for block in blocks:
            parts.append(GAP.join(pad(printable(totals[c][number]), widths[c]) for c in block))
        if one_line:
            out.append(GAP.join(parts))
        else:
            out += [parts[0], *(_INDENT + part for part in parts[1:])]
    return [*(text.rstrip() for text in out), ""]


def _findings(grid: Grid, width: int, paint: _Paint) -> list[str]:
    findings, more = grid.findings(_MAX_FINDINGS)
    indented = textwrap.TextWrapper(width, _INDENT, _INDENT, break_on_hyphens=False)
    out = []
    for finding in findings:
        text = printable(f"{finding.word}: {finding.cause}")
        first, *rest = textwrap.wrap(text, width, subsequent_indent=_INDENT, max_lines=4)
        out += [paint(finding.word, 0) + first.removeprefix(finding.word), *rest]
        out += indented.wrap(printable(f"{finding.checks}; in {finding.where}"))
        if finding.advice:
            out += indented.wrap(printable(f"{finding.verb} with {finding.advice}"))
    if more:
        out.append(f"and {more} more causes; narrow with --case or --only")
    return [*out, ""] if out else []


def _paragraphs(texts: Sequence[str], width: int) -> list[str]:
    wrapper = textwrap.TextWrapper(width, subsequent_indent=_INDENT, break_on_hyphens=False)
    out = []
    for text in texts:
        out += wrapper.wrap(printable(text))
    return [*out, ""] if out else []
