"""Grids as an SVG picture, for a README."""

from collections.abc import Iterator, Sequence
from html import escape

from compatrix.publish.site.table import Grid, Stack, caption, failures, marks, state, summed

_WIDTH, _HEIGHT, _MARGIN, _LETTER = 76, 26, 20, 7
_STYLE = """
svg{font:12px system-ui,-apple-system,'Segoe UI',Helvetica,Arial,sans-serif}
.page{fill:#fff}text{fill:#1b2230}.soft{fill:#566073}.title{font-size:14px;font-weight:600}
.pass{fill:#b5e6cf}.partial{fill:#e2f4ea;stroke:#79c4a0}.gap{fill:#eceef2}
.few{fill:#fde9cf}.some{fill:#fac7a5}.many{fill:#f29a88}
@media (prefers-color-scheme:dark){
.page{fill:#12161d}text{fill:#e9edf4}.soft{fill:#a3adbd}
.pass{fill:#17553d}.partial{fill:#152e26;stroke:#2f7d5c}.gap{fill:#242a35}
.few{fill:#46331a}.some{fill:#713a1b}.many{fill:#992f26}}
"""
_LEGEND = (
    "✓ all passed   ◐ passed / all, the rest did not run   ✕ failed / all",
    "* declared pins lifted   † emulated   · not in the matrix",
)


def heatmap(grids: Sequence[Grid], period: str) -> str:
    shapes: list[str] = []
    width, top = max([460, *(_size(grid)[2] + _MARGIN for grid in grids)]), _MARGIN
    for shelf in _shelves(grids, width - _MARGIN):
        start = _MARGIN
        for grid in shelf:
            labels, step, whole = _size(grid)
            shapes += _grid(grid, start, start + labels, top, step)
            start += whole
        top += 64 + _HEIGHT * max(len(grid.rows) for grid in shelf)
    for line in (*_LEGEND, f"Measured {period} by compatrix"):
        shapes.append(_text(_MARGIN, top + 4, line, "soft", "start"))
        top += 18
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{top + 6}" '
        f'viewBox="0 0 {width} {top + 6}" role="img" xml:space="preserve">'
        f"<title>Compatibility heat map</title><style>{_STYLE}</style>"
        f'<rect class="page" width="100%" height="100%" rx="8"/>\n{"".join(shapes)}</svg>\n'
    )


def _size(grid: Grid) -> tuple[int, int, int]:
    """The widths of its labels, of one column, and of all of it with the margin after."""
    labels = 10 + _LETTER * max(map(len, grid.rows))
    longest = max(*map(len, grid.columns), *(len(_words(s)) for s in grid.squares.values()))
    step = max(_WIDTH, _LETTER * longest + 8)
    title = (_LETTER + 2) * len(_title(grid))
    return labels, step, max(labels + step * len(grid.columns), title) + _MARGIN


def _shelves(grids: Sequence[Grid], width: int) -> list[list[Grid]]:
    """Each grid goes on the first shelf that has room for it."""
    shelves: list[list[Grid]] = []
    for grid in grids:
        for shelf in shelves:
            if sum(_size(one)[2] for one in (*shelf, grid)) <= width:
                shelf.append(grid)
                break
        else:
            shelves.append([grid])
    return shelves


def _title(grid: Grid) -> str:
    return f"{grid.down} ↓  {grid.across} →"


def _grid(grid: Grid, start: int, left: int, top: int, step: int) -> Iterator[str]:
    yield _text(start, top + 12, _title(grid), "title", "start")
    for n, column in enumerate(grid.columns):
        yield _text(left + n * step + step // 2, top + 36, column, "soft")
    for m, row in enumerate(grid.rows):
        y = top + 44 + m * _HEIGHT
        yield _text(left - 8, y + 16, row, "soft", "end")
        for n, column in enumerate(grid.columns):
            x = left + n * step
            if not (stacks := grid.squares.get((row, column))):
                yield _text(x + step // 2, y + 16, "·", "soft")
                continue
            name = f"{grid.down} {row}, {grid.across} {column}: {caption(summed(stacks))}"
            yield (
                f'<g><title>{escape(name)}</title><rect class="{_shade(stacks)}" x="{x + 1}" '
                f'y="{y}" width="{step - 3}" height="{_HEIGHT - 3}" rx="4"/>'
                f"{_text(x + step // 2, y + 16, _words(stacks), 'value')}</g>"
            )


def _words(stacks: Sequence[Stack]) -> str:
    counts = summed(stacks)
    words = {
        "fail": f"✕ {failures(counts)}/{counts.total()}",
        "partial": f"◐ {counts['pass']}/{counts.total()}",
        "pass": f"✓ {counts.total()}",
    }
    return words.get(state(counts), state(counts)) + marks(stacks)


def _shade(stacks: Sequence[Stack]) -> str:
    counts = summed(stacks)
    if failed := failures(counts):
        share = failed / (failed + counts["pass"])
        return "few" if share < 0.05 else "some" if share < 0.25 else "many"
    return state(counts) if counts["pass"] else "gap"


def _text(x: int, y: int, words: str, style: str, anchor: str = "middle") -> str:
    return f'<text class="{style}" x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>\n'
