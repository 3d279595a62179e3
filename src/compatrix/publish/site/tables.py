"""The main grids and the facts as Markdown."""

from collections.abc import Iterator, Sequence

from compatrix.publish.markdown import escape, table
from compatrix.publish.site.facts import Facts, numpy_versions
from compatrix.publish.site.table import Grid, Stack, caption, marks, questions_of, state, summed

LEGEND = (
    "✓ every check passed. ◐ some passed, none failed, and the rest did not run. "
    "✕ at least one failed. – nothing ran. · not in the matrix. "
    "\\* declared pins were lifted. † emulated."
)


def markdown(title: str, period: str, grids: Sequence[Grid], facts: Facts) -> str:
    parts = [f"# {escape(title)}", f"Measured {escape(period)}.", LEGEND]
    for grid in grids:
        parts += [f"## {escape(grid.down)} × {escape(grid.across)}", _grid(grid)]
    return "\n\n".join([*parts, *_facts(facts)]) + "\n"


def _grid(grid: Grid) -> str:
    return table(
        [escape(f"{grid.down} ↓ {grid.across} →"), *map(escape, grid.columns)],
        (
            [
                f"**{escape(row)}**",
                *(_square(grid.squares.get((row, c), ())) for c in grid.columns),
            ]
            for row in grid.rows
        ),
    )


def _square(stacks: Sequence[Stack]) -> str:
    if not stacks:
        return "·"
    counts = summed(stacks)
    text = caption(counts) + escape(marks(stacks))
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
            yield table(
                [package, "highest IR version", "highest opset"],
                ([escape(limit.version), limit.ir, limit.opset] for limit in limits),
            )
    if facts.numpy:
        words = {
            (p.torch, p.numpy): "✓" if p.outcome == "pass" else f"✕ {p.outcome}"
            for p in facts.numpy
        }
        columns = numpy_versions(facts)
        yield "## Tensors to and from numpy"
        yield table(
            ["torch ↓ numpy →", *map(escape, columns)],
            (
                [f"**{escape(torch)}**", *(words.get((torch, numpy), "·") for numpy in columns)]
                for torch in dict.fromkeys(pairing.torch for pairing in facts.numpy)
            ),
        )
