"""Write a lock file for the newest stack on which everything passes."""

import argparse
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from compatrix.answers.lockfiles import FORMATS
from compatrix.answers.pick import pick
from compatrix.answers.project import describe, direct_dependencies
from compatrix.answers.session import Session
from compatrix.cli import asking, flags
from compatrix.cli.progress import Progress
from compatrix.config.header import read_requirement
from compatrix.config.nodes import wrap
from compatrix.errors import InputError
from compatrix.model.cell import Cell
from compatrix.model.matrix import Matrix
from compatrix.system.files import write_atomic
from compatrix.system.redact import printable

_LIMIT = 20
_SHORT = {"requirements": FORMATS[0], "pylock": FORMATS[1], "environment": FORMATS[2]}
_BY_SUFFIX = {".txt": FORMATS[0], ".toml": FORMATS[1], ".yml": FORMATS[2], ".yaml": FORMATS[2]}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    asking.configure(parser)
    flags.add_repeatable(parser, "--gpu")
    add("--require", action="append", default=[], metavar="SPEC", help='such as "numpy<2"')
    add("--format", type=lambda text: _SHORT.get(text, text), choices=FORMATS, help="of the file")
    add("-o", "--output", type=Path, metavar="FILE", help="write it here, and not to stdout")
    text = f"stacks to try when the matrix lists only one (default: {_LIMIT})"
    add("--limit", type=flags.count, metavar="N", help=text)


def run(arguments: argparse.Namespace) -> int:
    required = [Requirement(read_requirement(wrap(t, "--require"))) for t in arguments.require]
    given = flags.overrides(arguments)
    packages = [*given.packages, *(str(one) for one in required if one.name != "python")]
    with Progress() as progress:
        trials = asking.trials(arguments, progress, replace(given, packages=packages))
        cells = asking.cells(arguments, trials)
        if arguments.limit and len(cells) > 1:
            raise InputError(f"--limit is for one cell, and each of these {len(cells)} is tried")
        conda = any(cell.axes["source"] != "pypi" for cell in cells)
        form = arguments.format or _BY_SUFFIX.get(arguments.output and arguments.output.suffix)
        form = form or FORMATS[2 if conda else 0]
        dependencies = _dependencies(trials.matrix, cells[0])
        limit = arguments.limit or _LIMIT
        answer = pick(Session(trials), cells, required, form, limit, dependencies)
    text = answer.fields.get("text")
    if text and arguments.output:
        write_atomic(arguments.output, text)
        answer = replace(answer, lines=[*answer.lines, f"Wrote {arguments.output}."])
    elif text and not arguments.json:
        # As comments, so that the output can be redirected into the file.
        comments = (f"# {printable(line)}" for line in (*answer.lines, answer.sentence))
        print(text, *comments, sep="\n")
        return answer.status
    return asking.print_answer(arguments, answer)


def _dependencies(matrix: Matrix, cell: Cell) -> list[Requirement]:
    """What the projects in folders declare."""
    found = []
    for project in matrix.projects:
        if project.path.is_dir():
            described = describe(project.path)
            found += direct_dependencies(described, cell.axes["platform"], cell.axes["python"])
    return found
