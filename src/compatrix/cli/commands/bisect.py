"""Find the release, or the day, in which a case broke or was fixed."""

import argparse

from compatrix.answers.answer import Answer
from compatrix.answers.bisect import bisect_dates, bisect_releases
from compatrix.answers.session import Session
from compatrix.cli import asking, flags
from compatrix.cli.progress import Progress
from compatrix.config.axes import axis_value, read_date
from compatrix.config.by_name.names import is_model_name
from compatrix.config.cases import SUFFIXES
from compatrix.config.nodes import wrap
from compatrix.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = (
        "%(prog)s PKG CASE --good VERSION --bad VERSION [options]\n"
        "       %(prog)s CASE --dates DATE DATE [options]"
    )
    add = parser.add_argument
    asking.configure(parser, relax=False)
    add("--good", metavar="VERSION", help="a release of PKG on which the case passes")
    add("--bad", metavar="VERSION", help="one on which it fails; older than --good finds the fix")
    add("--dates", nargs=2, metavar="DATE", help="move the whole environment through time")
    asking.add_slower_than(parser)
    add("--relax", action="store_true", help="lift every declared pin on PKG")


def run(arguments: argparse.Namespace) -> int:
    with Progress() as progress:
        answer = (_by_date if arguments.dates else _by_release)(arguments, progress)
    return asking.print_answer(arguments, answer)


def _by_release(arguments: argparse.Namespace, progress: Progress) -> Answer:
    if not (arguments.cases and arguments.good and arguments.bad):
        raise InputError("give PKG CASE --good VERSION --bad VERSION, or CASE --dates DATE DATE")
    if arguments.cases[0].endswith(SUFFIXES) or is_model_name(arguments.cases[0]):
        raise InputError(f"name the package first, as in `bisect torch {arguments.cases[0]}`")
    name = asking.package(arguments.cases.pop(0))
    good = axis_value(name, wrap(arguments.good, "--good"))
    bad = axis_value(name, wrap(arguments.bad, "--bad"))
    session = asking.searching(arguments, progress, name)
    asking.require_checks(session.trials)
    base = asking.one_cell(asking.cells(arguments, session.trials, [name]))
    return bisect_releases(session, base, name, good, bad)


def _by_date(arguments: argparse.Namespace, progress: Progress) -> Answer:
    if arguments.good or arguments.bad or arguments.relax:
        raise InputError("--dates moves every package, so it takes no --good, --bad or --relax")
    if arguments.slower_than:
        raise InputError("--slower-than names a release of PKG, so it does not go with --dates")
    if "as-of" in flags.overrides(arguments).axes:
        raise InputError("--axis as-of: --dates chooses the days; leave it out")
    asking.refuse_only(arguments, ["as-of"])
    one, other = (read_date(wrap(text, "--dates")) for text in arguments.dates)
    trials = asking.trials(arguments, progress)
    asking.require_checks(trials)
    base = asking.one_cell(asking.cells(arguments, trials))
    return bisect_dates(Session(trials), base, one, other)
