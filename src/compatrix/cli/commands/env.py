"""Install one cell for you to work in, and print its interpreter."""

import argparse
import os

from compatrix.cli import flags
from compatrix.cli.output import print_json
from compatrix.cli.selection import select_cells, select_checks
from compatrix.envs.workspace import workspace
from compatrix.errors import InputError
from compatrix.runner.run import Runner


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", metavar="CELL", help="then `-- COMMAND` runs in it")
    flags.add_matrix(parser)
    flags.add_selection(parser)
    flags.add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    command, arguments.command = arguments.command, []
    if arguments.id:
        arguments.cell.append(arguments.id)
    matrix = flags.matrix(arguments)
    runner = Runner(matrix, flags.run_options(arguments))
    cells, _ = select_cells(arguments, matrix, runner.resolver.cells())
    if len(cells) > 1:
        raise InputError(
            f"{len(cells)} cells match; name one, such as {cells[0].id}, or use --only"
        )
    runner.resolver.require_released(cells)
    checks = []
    if arguments.case or arguments.route:
        checks = select_checks(arguments, matrix)
    env = workspace(runner.resolver, cells[0], checks)
    if command:
        path = os.pathsep.join([env.variables["PATH"], os.environ.get("PATH", os.defpath)])
        os.execvpe(command[0], command, {**os.environ, **env.variables, "PATH": path})
    if arguments.json:
        print_json({"cell": cells[0].id, "python": str(env.python), "variables": env.variables})
    else:
        print(env.python)
    return 0
