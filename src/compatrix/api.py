"""The public Python API. The runner is imported late, so that `nox -l` needs very little."""

import copy
import sys
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from compatrix.config import load as loading
from compatrix.config.overrides import Overrides
from compatrix.errors import CompatrixError, InputError, MachineError
from compatrix.model.ending import ending
from compatrix.model.expand import expand
from compatrix.model.matrix import Matrix
from compatrix.model.outcome import Outcome
from compatrix.model.route import Process, Role, Route, Step
from compatrix.model.row import Row

if TYPE_CHECKING:
    import nox

__all__ = [
    "CompatrixError",
    "InputError",
    "MachineError",
    "Matrix",
    "Outcome",
    "Process",
    "Role",
    "Route",
    "Row",
    "Step",
    "disagreements",
    "exit_status",
    "load",
    "nox_sessions",
    "read_rows",
    "run",
]


def load(
    file: str | PathLike[str] | None = "matrix.yaml",
    *,
    profile: str | None = None,
    axes: Mapping[str, Sequence[str]] | None = None,
    cases: Sequence[str | PathLike[str]] = (),
) -> Matrix:
    """Read a matrix to pass to `run`. `axes` and `cases` replace the file's, which may be None."""
    given = Overrides(
        axes={name: [v] if isinstance(v, str) else v for name, v in (axes or {}).items()},
        cases=[str(Path(case)) for case in cases],
    )
    return loading.load(None if file is None else Path(file), profile, given)


def run(
    matrix: Matrix,
    *,
    out: str | PathLike[str] = ".compatrix",
    jobs: int | None = None,
    fresh: bool = False,
) -> list[Row]:
    """Do what `compatrix run` does, and return a row for every check."""
    from compatrix.runner.options import Linking, RunOptions
    from compatrix.runner.run import Runner

    runner = Runner(
        matrix, RunOptions(Path(out), jobs=jobs, fresh=fresh, linking=Linking.WITH_BINARIES)
    )
    cells = runner.resolver.cells()
    runner.resolver.require_released(cells)
    return [copy.copy(row) for row in runner.run(cells)]


def exit_status(rows: Iterable[Row], *, strict: bool = False) -> int:
    """The status of `compatrix run` for these rows. If nothing was judged, stderr says why."""
    from compatrix.results import summary
    from compatrix.results.agreement import Agreement
    from compatrix.system.redact import printable

    rows = list(rows)
    status, reason = ending(summary.checked(rows) + Agreement(rows).checked(), strict=strict)
    if reason:
        print(printable(reason), file=sys.stderr)
    return status


def disagreements(rows: Iterable[Row]) -> list[str]:
    """A paragraph for each case whose cells pass, and give other outputs than each other."""
    from compatrix.publish import agreement
    from compatrix.results.agreement import Agreement

    return agreement.disagreements(Agreement(rows))


def read_rows(path: str | PathLike[str] = ".compatrix") -> list[Row]:
    """The latest rows of an `--out` folder, or every row of a JSONL or Parquet file."""
    from compatrix.results import jsonl, rowsets

    path = Path(path)
    rows = rowsets.stored_rows([path]) if path.is_dir() else jsonl.read_rows(path)
    return [copy.copy(row.exported()) for row in rows]


def nox_sessions(file: str | PathLike[str] = "matrix.yaml", *, install: Sequence[str] = ()) -> None:
    """Add a `matrix` session, and a `cell` session for each cell, to the calling noxfile.

    They use the compatrix that the noxfile imported, unless `install` holds pip's arguments
    for another. Listing them never asks the index, so a range is one session.
    """
    import nox

    def compatrix(session: "nox.Session", *arguments: str) -> None:
        if install:
            session.install(*install)
        python = "python" if install else sys.executable
        session.run(python, "-m", "compatrix", "run", "-m", str(file), *arguments, *session.posargs)

    backend = "venv" if install else "none"

    @nox.session(venv_backend=backend, reuse_venv=bool(install) or None)
    def matrix(session: "nox.Session") -> None:
        """Test every cell. Arguments after -- go to `compatrix run`."""
        compatrix(session)

    try:
        loaded = load(file)
        cells = expand(loaded, lambda source, name, wanted: [wanted.specifier or ">=0"])
    except CompatrixError:
        # Other sessions must still work, and `matrix` will say what is wrong.
        return
    selections = []
    for one in cells:
        only = []
        for name, value in one.axes.items():
            if not (loaded.recipes and name in loaded.axes and loaded.axes[name].is_default):
                only += ["--only", f"{name}={value}"]
        # A range, or a recipe's variants, make several cells of it.
        is_many = loaded.recipes or any(value[0] in "<>=!~" for value in one.axes.values())
        selections.append(nox.param(only if is_many else ["--cell", one.id], id=one.id))

    @nox.session(venv_backend=backend, reuse_venv=bool(install) or None, default=False)
    @nox.parametrize("selection", selections)
    def cell(session: "nox.Session", selection: list[str]) -> None:
        """Test one cell."""
        compatrix(session, *selection)
