"""Find the package changes that turn a good environment into a bad one."""

import argparse

from compatrix.answers.blame import blame
from compatrix.answers.stacks import read_stack
from compatrix.cli import asking
from compatrix.cli.progress import Progress


def configure(parser: argparse.ArgumentParser) -> None:
    asking.configure(parser)
    forms = "a cell's id, NAME=V,NAME=V, a lock, or a `pip freeze` file"
    parser.add_argument("--good", required=True, metavar="X", help=f"where it passes: {forms}")
    parser.add_argument("--bad", required=True, metavar="Y", help="where it fails")


def run(arguments: argparse.Namespace) -> int:
    with Progress() as progress:
        trials = asking.trials(arguments, progress)
        asking.require_checks(trials)
        cells = asking.cells(arguments, trials)
        good, bad = (read_stack(trials, text, cells) for text in (arguments.good, arguments.bad))
        answer = blame(trials, cells[0], good, bad)
    return asking.tell(arguments, answer)
