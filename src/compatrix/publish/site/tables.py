"""The main grids and the facts as Markdown, and the facts as the page has them."""

from collections.abc import Mapping, Sequence

from compatrix.model.outcome import Outcome
from compatrix.publish.site.commands import CaseText
from compatrix.publish.site.sums import MAX_NAMED_CASES, Grid, Square
from compatrix.publish.table import Strong, Table, escape
from compatrix.publish.words import address
from compatrix.results.facts import Facts, Limit

LEGEND = """\
Each square counts the checks named above its grid, and no others. Installing is not counted.

- ✓ every check passed. ◐ some passed, none failed, and the rest did not run. ✕ at least one failed.
- ! none failed, but cells disagree on a model's outputs, or the runtime refuses the opset or IR
  version that this onnx writes by default.
- – nothing ran, and why. · not in the matrix. \\* declared pins were lifted. † emulated."""


def markdown(
    title: str,
    coverage: str,
    disagreements: Sequence[str],
    grids: Sequence[Grid],
    facts: Facts,
    cases: Mapping[str, CaseText],
) -> str:
    parts = [f"# {escape(title)}", escape(coverage), *map(escape, disagreements), LEGEND]
    for grid in grids:
        heading = escape(f"{grid.down} × {grid.across}")
        parts += [f"## {heading}", _what_ran(grid, cases), _grid(grid)]
    if facts.runtime:
        parts += ["## What ONNX Runtime loads", _limits("onnxruntime", facts.runtime)]
    if facts.onnx:
        parts += ["## What onnx writes", _limits("onnx", facts.onnx)]
    if facts.numpy:
        parts += ["## Tensors to and from numpy", _pairings(facts)]
    return "\n\n".join(parts) + "\n"


def _what_ran(grid: Grid, cases: Mapping[str, CaseText]) -> str:
    if len(grid.cases) > MAX_NAMED_CASES:
        return escape(f"Ran {len(grid.cases)} cases: {', '.join(grid.cases)}.")
    if not grid.cases:
        return grid.ran
    lines = ["Ran:", ""]
    for name in grid.cases:
        summary = cases[name].summary if name in cases else ""
        lines.append("- " + escape(f"{name}: {summary}" if summary else name))
    return "\n".join(lines)


def _grid(grid: Grid) -> str:
    body = []
    for row in grid.rows:
        squares = [_square(grid.squares.get((row, column))) for column in grid.columns]
        body.append([Strong(row), *squares])
    return Table([f"{grid.down} ↓ {grid.across} →", *grid.columns], body).as_markdown()


def _square(own: Square | None) -> str:
    if own is None:
        return "·"
    if own.failing:
        return f"{own.caption}{own.marks}: {', '.join(own.failing)}"
    return own.caption + own.marks


def _limits(package: str, limits: Sequence[Limit]) -> str:
    head = [package, "highest IR version", "highest opset"]
    return Table(head, list(map(_limit, limits))).as_markdown()


def _limit(limit: Limit) -> list[str]:
    return [limit.version, " or ".join(map(str, limit.ir)), " or ".join(map(str, limit.opset))]


def _pairings(facts: Facts) -> str:
    lines: dict[str, dict[str, str]] = {}
    for pairing in facts.numpy:
        word = "✓" if pairing.outcome == Outcome.PASS else f"✕ {pairing.outcome}"
        lines.setdefault(pairing.torch, {})[pairing.numpy] = word
    columns = facts.numpy_versions
    body = []
    for torch, words in lines.items():
        body.append([Strong(torch), *(words.get(numpy, "·") for numpy in columns)])
    return Table(["torch ↓ numpy →", *columns], body).as_markdown()


def facts_data(facts: Facts) -> dict[str, object]:
    data: dict[str, object] = {"numpyVersions": facts.numpy_versions}
    for name, limits in (("runtime", facts.runtime), ("onnx", facts.onnx)):
        data[name] = [[address(one.evidence), *_limit(one)] for one in limits]
    data["numpy"] = [{**vars(one), "evidence": address(one.evidence)} for one in facts.numpy]
    data["refusals"] = [[*pair, one.words, one.sentence] for pair, one in facts.refusals.items()]
    return data
