"""Grids as an SVG picture, for a README."""

import textwrap
from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from compatrix.publish.site.sums import Grid

# In pixels.
_MIN_COLUMN = 76
_ROW = 26
_MARGIN = 20
_LETTER = 7
_LINE = 18
_GRID_HEAD = 62
_MIN_WIDTH = 620

_STYLE = """
svg{font:12px system-ui,-apple-system,'Segoe UI',Helvetica,Arial,sans-serif}
.page{fill:#fff}text{fill:#1b2230}.soft{fill:#566073}.title{font-size:14px;font-weight:600}
.pass{fill:#b5e6cf}.partial{fill:#e2f4ea;stroke:#79c4a0}.gap{fill:#eceef2}.refused{fill:#f7e9a8}
.few{fill:#fde9cf}.some{fill:#fac7a5}.many{fill:#f29a88}
@media (prefers-color-scheme:dark){
.page{fill:#12161d}text{fill:#e9edf4}.soft{fill:#a3adbd}
.pass{fill:#17553d}.partial{fill:#152e26;stroke:#2f7d5c}.gap{fill:#242a35}.refused{fill:#54480f}
.few{fill:#46331a}.some{fill:#713a1b}.many{fill:#992f26}}
"""
_LEGEND = (
    "✓ all passed   ◐ none failed, and the rest did not run   ✕ some failed   – nothing ran",
    "! the runtime refuses the opset or IR version that this onnx writes by default",
    "* declared pins lifted   † emulated   · not in the matrix",
)


class _Widths(NamedTuple):
    labels: int
    column: int
    #: With the margin after it.
    whole: int


def heatmap(grids: Sequence[Grid], coverage: str) -> str:
    widths = list(map(_widths, grids))
    width = max([_MIN_WIDTH, *(own.whole + _MARGIN for own in widths)])
    shapes: list[str] = []
    top = _MARGIN
    letters = (width - 2 * _MARGIN) // _LETTER
    for line in textwrap.wrap(coverage, letters):
        shapes.append(_text(_MARGIN, top + 10, line, "value", "start"))
        top += _LINE
    top += _LINE // 2
    left, bottom = _MARGIN, top
    for grid, own in zip(grids, widths, strict=True):
        if left + own.whole > width:
            left, top = _MARGIN, bottom
        shapes += _grid(grid, own, left, top)
        left += own.whole
        bottom = max(bottom, top + _GRID_HEAD + _MARGIN + _ROW * len(grid.rows))
    top = bottom
    for line in _LEGEND:
        shapes.append(_text(_MARGIN, top + 4, line, "soft", "start"))
        top += _LINE
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{top + 6}" '
        f'viewBox="0 0 {width} {top + 6}" role="img" xml:space="preserve">'
        f"<title>Compatibility heat map</title><style>{_STYLE}</style>"
        f'<rect class="page" width="100%" height="100%" rx="8"/>\n{"".join(shapes)}</svg>\n'
    )


def _widths(grid: Grid) -> _Widths:
    labels = 10 + _LETTER * max(map(len, grid.rows))
    texts = [*grid.columns, *(own.caption + own.marks for own in grid.squares.values())]
    column = max(_MIN_COLUMN, _LETTER * max(map(len, texts)) + 4)
    head = max((_LETTER + 2) * len(_title(grid)), _LETTER * len(grid.ran))
    return _Widths(labels, column, max(labels + column * len(grid.columns), head) + _MARGIN)


def _title(grid: Grid) -> str:
    return f"{grid.down} ↓  {grid.across} →"


def _grid(grid: Grid, widths: _Widths, start: int, top: int) -> Iterator[str]:
    labels, step, _ = widths
    left = start + labels
    yield _text(start, top + 12, _title(grid), "title", "start")
    yield _text(start, top + 12 + _LINE, grid.ran, "soft", "start")
    for n, column in enumerate(grid.columns):
        yield _text(left + n * step + step // 2, top + _GRID_HEAD - 8, column, "soft")
    for m, row in enumerate(grid.rows):
        y = top + _GRID_HEAD + m * _ROW
        yield _text(left - 8, y + 16, row, "soft", "end")
        for n, column in enumerate(grid.columns):
            x = left + n * step
            own = grid.squares.get((row, column))
            if own is None:
                yield _text(x + step // 2, y + 16, "·", "soft")
                continue
            name = f"{grid.down} {row}, {grid.across} {column}: {own.caption}"
            yield (
                f'<g><title>{escape(name)}</title><rect class="{own.shade}" x="{x + 1}" '
                f'y="{y}" width="{step - 3}" height="{_ROW - 3}" rx="4"/>'
                f"{_text(x + step // 2, y + 16, own.caption + own.marks, 'value')}</g>"
            )


def _text(x: int, y: int, words: str, style: str, anchor: str = "middle") -> str:
    return f'<text class="{style}" x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>\n'
