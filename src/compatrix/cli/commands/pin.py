"""Find the releases of a package on which everything passes."""

import argparse

from compatrix.answers.pin import pin
from compatrix.cli import asking
from compatrix.cli.progress import Progress
from compatrix.config.axes import read_specifier
from compatrix.config.nodes import wrap


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("package", metavar="PKG")
    asking.configure(parser, relax=False)
    add("--range", default="*", metavar="SPEC", help='such as ">=1.12" (default: every release)')
    asking.add_slower_than(parser)
    add("--relax", action="store_true", help="lift every declared pin on PKG")
    add("--write-patch", action="store_true", help="write the new pin to patches/")


def run(arguments: argparse.Namespace) -> int:
    name = asking.package(arguments.package)
    wanted = read_specifier(wrap(arguments.range, "--range"))
    with Progress() as progress:
        session = asking.searching(arguments, progress, name)
        patches = asking.patch_folder(session.matrix) if arguments.write_patch else None
        cells = asking.cells(arguments, session.trials, [name])
        answer = pin(session, cells, name, wanted, patches)
    return asking.print_answer(arguments, answer)
