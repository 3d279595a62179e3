"""Find where a mismatch or a crash comes from, and write the smallest case that shows it."""

import argparse
from pathlib import Path

from compatrix.answers.explain import explain
from compatrix.cli import asking
from compatrix.cli.progress import Progress


def configure(parser: argparse.ArgumentParser) -> None:
    asking.configure(parser)
    text = "where to write the reduced case (default: reduced)"
    parser.add_argument("--to", type=Path, default=Path("reduced"), metavar="DIR", help=text)


def run(arguments: argparse.Namespace) -> int:
    with Progress() as progress:
        trials = asking.trials(arguments, progress)
        asking.require_checks(trials)
        answer = explain(trials, asking.one_cell(asking.cells(arguments, trials)), arguments.to)
    return asking.print_answer(arguments, answer)
