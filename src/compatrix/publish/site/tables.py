"""The main grids and the facts as Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence

from compatrix.publish.site.facts import Facts, numpy_versions
from compatrix.publish.site.table import Grid, Stack, caption, marks, questions_of, state, summed

LEGEND = (
    "✓ every check passed. ◐ some passed, none failed, and the rest did not run. "
    "✕ at least one failed. – nothing ran. · not in the matrix. "
    "\\* declared pins were lifted. † emulated."
)


def markdown(title: str, period: str, grids: Sequence[Grid], facts: Facts) -> str:
    parts = [f"# {escaped(title)}", f"Measured {escaped(period)}.", LEGEND]
    for grid in grids:
        parts += [f"## {escaped(grid.down)} × {escaped(grid.across)}", _grid(grid)]
    return "\n\n".join([*parts, *_facts(facts)]) + "\n"


def escaped(text: str) -> str:
    """Text that stays text, on one line of a Markdown table."""
    text = re.sub(r"([\\`*\[\]|~$!#]|(?<![^\W_])_|_(?![^\W_]))", r"\\\1", " ".join(text.split()))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def _table(head: Sequence[str], body: Iterable[Sequence[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in (head, ["---"] * len(head), *body))


def _grid(grid: Grid) -> str:
    return _table(
        [escaped(f"{grid.down} ↓ {grid.across} →"), *map(escaped, grid.columns)],
        (
            [
                f"**{escaped(row)}**",
                *(_square(grid.squares.get((row, c), ())) for c in grid.columns),
            ]
            for row in grid.rows
        ),
    )


def _square(stacks: Sequence[Stack]) -> str:
    if not stacks:
        return "·"
    counts = summed(stacks)
    text = caption(counts) + escaped(marks(stacks))
    if state(counts) != "fail":
        return text
    failing = [q for q in questions_of(stacks) if state(summed(stacks, q)) == "fail"]
    return f"{text}: {', '.join(failing)}"


def _facts(facts: Facts) -> Iterator[str]:
    for heading, package, limits in (
        ("What ONNX Runtime loads", "onnxruntime", facts.runtime),
        ("What onnx writes", "onnx", facts.onnx),
    ):
        if limits:
            yield f"## {heading}"
            yield _table(
                [package, "highest IR version", "highest opset"],
                ([escaped(limit.version), limit.ir, limit.opset] for limit in limits),
            )
    if facts.numpy:
        words = {
            (p.torch, p.numpy): "✓" if p.outcome == "pass" else f"✕ {p.outcome}"
            for p in facts.numpy
        }
        columns = numpy_versions(facts)
        yield "## Tensors to and from numpy"
        yield _table(
            ["torch ↓ numpy →", *map(escaped, columns)],
            (
                [f"**{escaped(torch)}**", *(words.get((torch, numpy), "·") for numpy in columns)]
                for torch in dict.fromkeys(pairing.torch for pairing in facts.numpy)
            ),
        )
