"""Write the probe and the cases as one file, for a machine that has no compatrix."""

import argparse
from dataclasses import replace
from pathlib import Path

from compatrix.cli import flags
from compatrix.cli.output import say
from compatrix.cli.selection import select_checks
from compatrix.errors import InputError
from compatrix.matrix.model import Matrix
from compatrix.matrix.overrides import DEFAULT_FILE
from compatrix.sources.existing.source import as_it_is
from compatrix.system.files import write_atomic


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="files, folders or builtin:NAME")
    flags.add_matrix_file(parser)
    for flag, metavar, text in (
        ("--tag", "TAG", "only cases with this tag"),
        ("--case", "NAME", "only this case"),
        ("--route", "NAME", "only this route"),
        ("--option", "NAME=VALUE", "only checks with this option"),
    ):
        add(flag, action="append", default=[], metavar=metavar, help=text)
    default = Path("compatrix-bundle.pyz")
    add("-o", "--output", type=Path, default=default, metavar="FILE", help=f"default: {default}")


def matrix_for_existing(arguments: argparse.Namespace) -> Matrix:
    """An interpreter is its own cell, so no matrix.yaml is needed."""
    given = flags.overrides(arguments)
    if arguments.matrix or DEFAULT_FILE.exists():
        return as_it_is(flags.matrix(arguments, given))
    # Unless a matrix names torch, the cases and routes that need it are left out.
    matrix = flags.matrix(arguments, replace(given, axes={"torch": ["auto"]}))
    words = list(matrix.arguments)
    del words[words.index("--axis") : words.index("--axis") + 2]
    return as_it_is(replace(matrix, arguments=tuple(words)))


def run(arguments: argparse.Namespace) -> int:
    from compatrix.runner.bundle import bundle

    if arguments.output.is_dir():
        raise InputError(f"--output {arguments.output}: is a folder")
    matrix = matrix_for_existing(arguments)
    every = select_checks(arguments, matrix)
    checks = [check for check in every if check.case.kind != "command"]
    for name in sorted({check.case.name for check in every if check not in checks}):
        say(f"note: {name} is left out: a command needs its project, so use `run --python`")
    if every and not checks:
        raise InputError("no case is left to bundle")
    write_atomic(arguments.output, bundle(matrix, checks))
    say(f"wrote {len(checks)} checks; run them with `python {arguments.output} > rows.jsonl`")
    return 0
