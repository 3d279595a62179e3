"""Say what an upgrade does to checks, saved files, outputs, time and memory."""

import argparse

from compatrix.answers.compare.comparison import Comparison, compare
from compatrix.answers.compare.entries import Status
from compatrix.answers.compare.intervals import FEWEST_ROUNDS
from compatrix.answers.compare.timing import Effort
from compatrix.answers.session import Session
from compatrix.answers.solving import read_earlier_stack, read_stack
from compatrix.cli import asking, compare_report, flags
from compatrix.cli.output import print_json
from compatrix.cli.progress import Progress
from compatrix.config.environments.read import FORMS
from compatrix.config.environments.spec import StaleLock
from compatrix.errors import InputError
from compatrix.system.redact import printable


def configure(parser: argparse.ArgumentParser) -> None:
    asking.configure(parser)
    flags.add_repeatable(parser, "--gpu")
    parser.set_defaults(has_environment=True)
    add = parser.add_argument
    add("--old", required=True, metavar="ENV", help=f"before the upgrade: {FORMS}")
    add("--new", required=True, metavar="ENV", help="after it")
    add("--format", choices=("table", "markdown"), default="table", help="default: table")
    text = f"the most rounds of timing; 0 times nothing (default: {Effort.rounds})"
    add("--rounds", type=int, default=Effort.rounds, metavar="N", help=text)
    text = f"the growth in time or memory that counts (default: {Effort.margin * 100:g})"
    add("--margin", type=float, default=Effort.margin * 100, metavar="PERCENT", help=text)
    text = "accept changes to the parts of a lock that are not installed, such as other extras"
    add("--allow-untested", action="store_true", help=text)


def run(arguments: argparse.Namespace) -> int:
    effort = _effort(arguments)
    with Progress() as progress:
        comparison = _compare(arguments, progress, effort)
    if arguments.json:
        print_json(compare_report.fields(comparison))
    elif arguments.format == "markdown":
        print(compare_report.as_markdown(comparison))
    else:
        print(printable(compare_report.as_text(comparison, verbose=arguments.verbose)))
    return 0 if comparison.verdict is Status.SAME else 1


def _compare(arguments: argparse.Namespace, progress: Progress, effort: Effort) -> Comparison:
    trials = asking.trials_for_two(arguments, progress, flags.matrix(arguments))
    cells = asking.cells(arguments, trials)
    try:
        new = read_stack(trials, arguments.new, cells)
        old = read_earlier_stack(trials, arguments.old, cells)
    except StaleLock as error:
        return Comparison([], {}, [], doubts=[str(error)])
    return compare(
        Session(asking.kept_apart(arguments, trials, "compare")),
        old,
        new,
        effort,
        time_compiled="inductor" in arguments.route,
        allow_untested=arguments.allow_untested,
    )


def _effort(arguments: argparse.Namespace) -> Effort:
    if arguments.rounds and arguments.rounds < FEWEST_ROUNDS:
        raise InputError(f"--rounds: an interval takes at least {FEWEST_ROUNDS}; 0 times nothing")
    if not 0 <= arguments.margin < float("inf"):
        raise InputError("--margin: expected a percentage of 0 or more, such as 10")
    return Effort(arguments.rounds, arguments.margin / 100)
