"""Rebuild a bug report as a case and a matrix, and say whether it reproduces."""

import argparse
import datetime
from pathlib import Path

from compatrix.answers.answer import Answer
from compatrix.answers.repro.plan import prepare, preview
from compatrix.answers.repro.stack import Corrections
from compatrix.answers.repro.verdict import judge, no_verdict
from compatrix.answers.trials import Trials
from compatrix.cli import asking, flags
from compatrix.cli.output import say
from compatrix.cli.progress import Progress
from compatrix.config.axes import read_axes, read_date
from compatrix.config.checks import checks_of
from compatrix.config.load import load
from compatrix.config.nodes import wrap
from compatrix.errors import InputError
from compatrix.model import axes
from compatrix.system.redact import printable


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("report", type=Path, metavar="REPORT", help="a Markdown or text file")
    add("--run", action="store_true", help="run the script, with your rights; read it first")
    add("--to", type=Path, metavar="DIR", help="where to write (default: repro_REPORT)")
    add("--script", type=flags.count, metavar="N", help="if the report has several")
    add("--date", metavar="DATE", help="the report's date, if its text lacks it")
    text = "a version that the reporter had, or a package that the script needs"
    add("--axis", action="append", default=[], metavar="NAME=V", help=text)
    add("--bug-output", metavar="REGEX", help="what the script prints when the bug shows")
    add("--bug-exit-code", type=int, metavar="N", help="its exit status when the bug shows")
    add("--ok-exit-code", type=int, metavar="N", help="its exit status when all is well")
    flags.add_output(parser)
    flags.add_running(parser)


def run(arguments: argparse.Namespace) -> int:
    given = _corrections(arguments)
    try:
        plan = prepare(arguments.report, arguments.to, given)
    except InputError as error:
        if not arguments.json:
            raise
        # With the fields of any other answer, for a program that reads many reports.
        empty = ("case", "matrix", "script", "reported", "today", "made_with", "symptom")
        fields: dict[str, object] = {**dict.fromkeys(empty), "guessed": {}, "ran": False}
        return asking.print_answer(arguments, no_verdict(Answer(fields, [], ""), [str(error)]))
    if not arguments.run:
        return asking.print_answer(arguments, preview(plan))
    try:
        matrix = load(plan.matrix)
    except InputError as error:
        # As for a script that defines things and calls none.
        unrun = Answer(preview(plan).fields, plan.notes, "")
        return asking.print_answer(arguments, no_verdict(unrun, [str(error)]))
    say(printable("\n".join(preview(plan).lines)))
    with Progress() as progress:
        trials = Trials(matrix, flags.run_options(arguments), progress, checks_of(matrix))
        answer = judge(trials, plan)
    return asking.print_answer(arguments, answer)


def _corrections(arguments: argparse.Namespace) -> Corrections:
    versions = {}
    for name, axis in read_axes(wrap(flags.pairs("--axis", arguments.axis), "--axis")).items():
        value, *others = axis.values
        if others or not isinstance(value, str) or not (axes.is_package(name) or name == "python"):
            raise InputError(f"--axis {name}: expected one version of Python or of a package")
        versions[name] = value
    if arguments.bug_output is not None:
        wrap(arguments.bug_output, "--bug-output").pattern()
    keys = {
        "bug-output": arguments.bug_output,
        "bug-exit-code": arguments.bug_exit_code,
        "ok-exit-code": arguments.ok_exit_code,
    }
    header = {key: value for key, value in keys.items() if value is not None}
    date = None
    if arguments.date:
        date = datetime.date.fromisoformat(read_date(wrap(arguments.date, "--date"))[:10])
    return Corrections(arguments.script, date, versions, header)
