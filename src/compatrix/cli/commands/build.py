"""Build conda recipes for each variant of the matrix, into a local channel."""

import argparse
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from compatrix.build.building import Built
from compatrix.build.causes import find_cause
from compatrix.build.recipe import find_recipe
from compatrix.cli import flags
from compatrix.cli.output import print_json, say
from compatrix.cli.selection import select_cells
from compatrix.errors import InputError, MachineError
from compatrix.matrix.cells import Cell
from compatrix.matrix.model import Matrix
from compatrix.sources.conda.recipes import publish
from compatrix.sources.conda.source import CondaForge
from compatrix.sources.protocol import Refused
from compatrix.system import cache
from compatrix.system.files import write_atomic
from compatrix.system.redact import printable


@dataclass
class _Report:
    cell: str
    #: `built`, `cached`, or a row's outcome.
    outcome: str
    packages: list[str] = field(default_factory=list)
    seconds: float = 0.0
    cause: str | None = None
    log: str | None = None


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recipes", nargs="*", type=Path, metavar="RECIPE", help="in place of the matrix's `recipe`"
    )
    parser.add_argument(
        "--log", type=Path, metavar="FILE", help="build nothing; say what broke this build log"
    )
    add_cells(parser)
    flags.add_output(parser)


def add_cells(parser: argparse.ArgumentParser) -> None:
    flags.add_matrix_file(parser)
    for flag, metavar, text in (
        ("--axis", "NAME=V1,V2", "add an axis, or replace the file's"),
        ("--only", "AXIS=VALUE", "only cells with these values, or this specifier"),
        ("--cell", "ID", "only this cell"),
    ):
        parser.add_argument(flag, action="append", default=[], metavar=metavar, help=text)


def recipe_cells(
    arguments: argparse.Namespace, recipes: Sequence[Path]
) -> tuple[Matrix, CondaForge, list[Cell]]:
    """The chosen cells that build recipes. Given recipes make conda-forge the only source."""
    given = flags.overrides(arguments)
    if recipes:
        given = replace(given, axes={**given.axes, "source": ["conda-forge"]})
    matrix = flags.matrix(arguments, given)
    matrix = replace(matrix, recipes=tuple(map(find_recipe, recipes)) or matrix.recipes)
    if not matrix.recipes:
        raise InputError("there is no recipe; name its folder, or add `recipe:` to the matrix")
    source = CondaForge(matrix)
    chosen = select_cells(arguments, matrix)[0]
    cells = [c for c in chosen if c.axes["source"] == "conda-forge" and source.builds_for(c)]
    if not cells:
        raise InputError("no chosen cell builds a recipe; those with source conda-forge do")
    return matrix, source, cells


def run(arguments: argparse.Namespace) -> int:
    if arguments.log:
        return _explain(arguments.log, arguments.json)
    out = flags.run_options(arguments).out
    _, source, cells = recipe_cells(arguments, arguments.recipes)
    reports = []
    with cache.in_use():
        for report in _build(source, cells, out):
            reports.append(report)
            if not arguments.json:
                said = report.cause or " ".join(Path(file).name for file in report.packages)
                print(f"{report.outcome:<11} {report.cell}\n{'':<11} {said}", flush=True)
                if report.cause and report.log:
                    print(f"{'':<11} log: {report.log}", flush=True)
    if arguments.json:
        print_json([asdict(report) for report in reports])
    if any(report.packages for report in reports):
        say(f"the channel is {out / 'channel'}; `compatrix run` tests what was built")
    outcomes = {report.outcome for report in reports}
    return 1 if "fail" in outcomes else 3 if "error" in outcomes else 0


def _build(source: CondaForge, cells: Sequence[Cell], out: Path) -> Iterator[_Report]:
    made: dict[str, Built] = {}
    for number, cell in enumerate(cells, 1):
        say(f"[{number}/{len(cells)}] {cell.id}")
        try:
            builds = source.build(cell)
        except (Refused, MachineError) as error:
            outcome = error.outcome if isinstance(error, Refused) else "error"
            report, log = _Report(cell.id, outcome, cause=str(error)), error.log
        else:
            publish([built for built in builds if built.key not in made], out / "channel")
            report = _Report(cell.id, "built" if any(b.seconds for b in builds) else "cached")
            report.seconds = round(sum(built.seconds or 0 for built in builds), 1)
            for key, file in ((built.key, file) for built in builds for file in built.files):
                report.packages.append(str(out / "channel" / file.parent.name / file.name))
                others = (other for other in made.values() if other.key != key)
                if any(file.name == taken.name for other in others for taken in other.files):
                    say(f"note: two variants are named {file.name}; the channel keeps the later")
            made |= {built.key: built for built in builds}
            log = "".join(built.log.read_text(encoding="utf-8") for built in builds)
        if log:
            report.log = str(out / "builds" / f"{cell.id}.log")
            write_atomic(Path(report.log), printable(log))
        yield report


def _explain(file: Path, as_json: bool) -> int:
    try:
        cause = find_cause(file.read_bytes().decode(errors="replace"))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    print_json(asdict(cause)) if as_json else print(cause)
    return 0
