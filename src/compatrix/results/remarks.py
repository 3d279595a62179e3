"""What a run shows about its own matrix.yaml."""

from collections.abc import Iterator, Sequence

from compatrix.model.matrix import Matrix
from compatrix.model.row import Row


def about(matrix: Matrix, rows: Sequence[Row], *, whole: bool) -> Iterator[str]:
    """`whole` says that every cell ran, so that an unused patch is unused everywhere."""
    for entry in matrix.known:
        cells: dict[str, list[Row]] = {}
        for row in rows:
            if entry.concerns(row.case, row.route, row.options, row.axes, row.packages):
                cells.setdefault(row.cell, []).append(row)
        # An entry that names no route is content while any route of its case fails.
        passing = [
            cell
            for cell, its in cells.items()
            if any(row.outcome == "pass" for row in its)
            and all(row.outcome in ("pass", "not-run", "unsupported") for row in its)
        ]
        if passing:
            what = ", ".join(entry.cases) or "it"
            more = f" and {len(passing) - 1} more cells" if len(passing) > 1 else ""
            yield f"{entry.where}: known failure now passes: {what} in {passing[0]}{more}"
    if not whole or any(row.outcome == "error" for row in rows):
        return
    used = {name for row in rows for name in row.patches}
    locked = {pair for row in rows if not row.case for pair in row.packages.items()}
    for name in dict.fromkeys(patch.name for patch in matrix.patches if patch.name not in used):
        patches = [patch for patch in matrix.patches if patch.name == name]
        if any(patch.concerns(*pair) for patch in patches for pair in locked):
            yield f"the patch {name} changed no cell: it was not needed, or matched nothing"
        else:
            yield f"the patch {name} matched nothing in any cell"
