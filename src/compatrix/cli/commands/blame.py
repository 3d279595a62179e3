"""Find the package changes that turn a good environment into a bad one."""

import argparse

from compatrix.answers.blame import blame
from compatrix.answers.session import Session
from compatrix.answers.solving import read_stack
from compatrix.cli import asking
from compatrix.cli.progress import Progress
from compatrix.config.environments.read import FORMS


def configure(parser: argparse.ArgumentParser) -> None:
    asking.configure(parser)
    parser.set_defaults(has_environment=True)
    parser.add_argument("--good", required=True, metavar="ENV", help=f"where it passes: {FORMS}")
    parser.add_argument("--bad", required=True, metavar="ENV", help="where it fails")


def run(arguments: argparse.Namespace) -> int:
    with Progress() as progress:
        trials = asking.trials(arguments, progress)
        asking.require_checks(trials)
        cells = asking.cells(arguments, trials)
        good = read_stack(trials, arguments.good, cells)
        bad = read_stack(trials, arguments.bad, cells)
        answer = blame(Session(trials), good, bad, verbose=arguments.verbose)
    return asking.print_answer(arguments, answer)
