"""What the commands that answer a question share: their flags, their cells and their output."""

import argparse
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from compatrix.answers.answer import Answer
from compatrix.answers.compare.comparison import with_saved_formats
from compatrix.answers.compare.slowdowns import TimedTrials
from compatrix.answers.makers import MakerTrials, is_makers_alone
from compatrix.answers.session import Session
from compatrix.answers.trials import Trials
from compatrix.cli import flags
from compatrix.cli.output import print_json, say
from compatrix.cli.progress import Progress
from compatrix.cli.selection import select_cells, select_checks
from compatrix.config.axes import axis_name, axis_value
from compatrix.config.nodes import wrap
from compatrix.config.overrides import Overrides
from compatrix.config.suite import split_between_environments
from compatrix.errors import InputError
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.matrix import Matrix
from compatrix.model.names import package_name
from compatrix.model.words import counted
from compatrix.system import machine
from compatrix.system.redact import printable


def configure(parser: argparse.ArgumentParser, *, relax: bool = True) -> None:
    text = "files, folders, builtin:NAME or hf:ORG/NAME; or `-- COMMAND`"
    parser.add_argument("cases", nargs="*", metavar="CASE", help=text)
    flags.add_matrix(parser, relax=relax)
    flags.add_selection(parser)
    flags.add_output(parser)
    flags.add_running(parser)


def add_slower_than(parser: argparse.ArgumentParser) -> None:
    text = "also fail a release on which inference is slower than on this one"
    parser.add_argument("--slower-than", metavar="VERSION", help=text)


def package(text: str) -> str:
    name = axis_name(text.strip(), wrap(text, "PKG"))
    if not axes.is_package(name):
        raise InputError(f"{text} is an axis, and not a package; use `run --axis {name}=…`")
    return name


def searching(arguments: argparse.Namespace, progress: Progress, name: str) -> Session:
    """For the command line's matrix, in which the search chooses this package's version."""
    given = flags.overrides(arguments)
    if name in map(package_name, given.axes):
        raise InputError(f"--axis {name}: the search chooses the versions of {name}; leave it out")
    refuse_only(arguments, [name])
    lifted = [*given.relax, name] if arguments.relax else given.relax
    free = replace(given, axes={**given.axes, name: ["auto"]}, relax=lifted)
    asked = trials(arguments, progress, free)
    is_in_maker = is_makers_alone(asked, name)
    if is_in_maker and arguments.slower_than:
        raise InputError(f"--slower-than times the cell, and only the maker has {name}")
    if arguments.slower_than:
        fast = axis_value(name, wrap(arguments.slower_than, "--slower-than"))
        return Session(TimedTrials(asked, {name: fast}))
    return Session(MakerTrials(asked, name) if is_in_maker else asked)


def refuse_only(arguments: argparse.Namespace, searched: Collection[str]) -> None:
    """`--only` selects among the matrix's cells, so it cannot hold what a search varies."""
    for name in flags.selection(arguments).only.wanted:
        if name in searched:
            raise InputError(f"--only {name}: the search chooses its values; leave it out")


def trials(
    arguments: argparse.Namespace, progress: Progress, given: Overrides | None = None
) -> Trials:
    matrix = flags.matrix(arguments, given)
    return Trials(
        matrix,
        flags.resumable_options(arguments, matrix),
        progress,
        select_checks(arguments, matrix),
    )


def trials_for_two(arguments: argparse.Namespace, progress: Progress, matrix: Matrix) -> Trials:
    """The checks to run in an old and a new environment."""
    for flag in ("made_with", "baseline", "maker"):
        if getattr(arguments, flag):
            raise InputError(f"--{flag.replace('_', '-')}: here --old and --new play that part")
    matrix = replace(matrix, baseline={}, made_with={}, makers=())
    matrix = replace(matrix, cases=tuple(map(split_between_environments, matrix.cases)))
    checks = select_checks(arguments, matrix)
    asked = Trials(matrix, flags.run_options(arguments), progress, checks)
    require_checks(asked)
    if not arguments.route:
        asked.checks = with_saved_formats(asked)
    return asked


def kept_apart(arguments: argparse.Namespace, asked: Trials, folder: str) -> Trials:
    """Rows about environments that no matrix has go in this folder of `--out`, and in no table."""
    options = flags.resumable_options(arguments, asked.matrix, arguments.out / folder)
    return Trials(asked.matrix, options, asked.listener, asked.checks)


def patch_folder(matrix: Matrix) -> Path:
    return (matrix.file.parent if matrix.file else Path()) / "patches"


def cells(arguments: argparse.Namespace, asked: Trials, free: Sequence[str] = ()) -> list[Cell]:
    """The chosen cells that this machine can run. The axes in `free` do not tell them apart."""
    chosen = select_cells(arguments, asked.matrix, asked.runner.resolver.cells())[0]
    native = []
    for cell in chosen:
        if cell.axes["platform"] == machine.subdir():
            native.append(cell)
    if not native:
        raise InputError(f"no chosen cell is for this machine, which is {machine.subdir()}")
    if len(native) < len(chosen):
        say(f"note: left out {counted(len(chosen) - len(native), 'cell')} for other platforms")
    found = [cell.with_axes(dict.fromkeys(free, "auto")) for cell in native]
    asked.runner.resolver.require_released(found)
    return list(dict.fromkeys(found))


def one_cell(found: Sequence[Cell]) -> Cell:
    if len(found) == 1:
        return found[0]
    # An included cell may have an axis that the others lack.
    axis, value = min(
        found[0].axes.items() - found[1].axes.items()
        or found[1].axes.items() - found[0].axes.items()
    )
    raise InputError(
        f"{len(found)} cells match, and this needs one; narrow them, as in --only {axis}={value}"
    )


def require_checks(asked: Trials) -> None:
    if not asked.checks:
        raise InputError("there is no case to run; name a file, or give `-- COMMAND`")


def print_answer(arguments: argparse.Namespace, answer: Answer) -> int:
    if arguments.json:
        print_json({**answer.fields, "notes": list(answer.lines), "sentence": answer.sentence})
    else:
        lines = [line.rstrip() for line in answer.lines]
        print(printable("\n".join([*lines, ""])))
        if answer.diff:
            print("\r\n".join(map(printable, answer.diff.split("\r\n"))))
        print(printable(answer.sentence))
    return answer.status
