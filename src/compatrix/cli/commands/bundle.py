"""Write the probe and the cases as one file, for a machine that has no compatrix."""

import argparse
from pathlib import Path

from compatrix.cli import flags
from compatrix.cli.existing import matrix_for_existing
from compatrix.cli.output import say
from compatrix.cli.selection import select_checks
from compatrix.errors import InputError
from compatrix.system.files import write_atomic


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="files, folders, builtin:NAME or hf:ORG/NAME")
    flags.add_matrix_file(parser)
    flags.add_repeatable(parser, "--tag", "--case", "--route", "--option")
    default = Path("compatrix-bundle.pyz")
    add("-o", "--output", type=Path, default=default, metavar="FILE", help=f"default: {default}")


def run(arguments: argparse.Namespace) -> int:
    from compatrix.remote.bundle import bundle

    if arguments.output.is_dir():
        raise InputError(f"--output {arguments.output}: is a folder")
    matrix = matrix_for_existing(arguments)
    every = select_checks(arguments, matrix)
    checks, commands = [], set()
    for check in every:
        if check.case.kind == "command":
            commands.add(check.case.name)
        else:
            checks.append(check)
    for name in sorted(commands):
        say(f"note: {name} is left out: a command needs its project, so use `run --python`")
    if every and not checks:
        raise InputError("no case is left to bundle")
    write_atomic(arguments.output, bundle(matrix, checks))
    say(f"wrote {len(checks)} checks; run them with `python {arguments.output} > rows.jsonl`")
    return 0
