"""Run a package's dependents on its old and its new release, and patch those that break."""

import argparse
import sys
from collections.abc import Sequence
from dataclasses import replace

import msgspec

from compatrix.answers.advice.documents import write_patches
from compatrix.answers.downstream import dependents
from compatrix.answers.downstream.answer import downstream
from compatrix.answers.downstream.change import Change, is_recipe, read_change
from compatrix.answers.downstream.dependents import Dependent
from compatrix.answers.downstream.evidence import KINDS, TimeLimits
from compatrix.answers.downstream.sweep import Depth
from compatrix.answers.downstream.trials import SweepTrials
from compatrix.answers.session import Session
from compatrix.cli import asking, flags
from compatrix.cli.output import print_json, say
from compatrix.cli.progress import Progress
from compatrix.config.load import load
from compatrix.config.overrides import Overrides
from compatrix.errors import InputError
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.environment import Environment
from compatrix.model.matrix import Matrix
from compatrix.model.names import package_name
from compatrix.publish import downstream as report
from compatrix.results import sweeps
from compatrix.results.sweeps import Reach
from compatrix.system import cache, machine
from compatrix.system.redact import printable

_LIMIT = 50
_WHAT_RUNS = {
    "import": "their imports",
    "package-tests": "their imports and the tests inside their conda packages",
    "test-suite": "their imports, their packages' tests and their test suites",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("package", metavar="PKG")
    add("--old", required=True, metavar="VERSION", help="the release that works today")
    text = "a release, or a wheel, a project folder, a recipe or a pin patch"
    add("--new", required=True, metavar="VERSION|PATH", help=text)
    text = "test this requirement, folder or git URL, and not those that the channels list"
    add("--dependent", action="append", default=[], metavar="REQUIREMENT|PATH", help=text)
    text = f"take this many of the listed dependents (default: {_LIMIT}, or none with --dependent)"
    add("--limit", type=flags.count, metavar="N", help=text)
    text = "test the newest N releases of each (default: %(default)s)"
    add("--releases", type=flags.count, default=Depth.releases, metavar="N", help=text)
    add("--evidence", choices=KINDS, default=KINDS[-1], help="go no further than this")
    text = "for one test or import (default: %(default)g)"
    add("--test-timeout", type=_time, default=TimeLimits.test, metavar="SECONDS", help=text)
    text = "for one run of a suite (default: %(default)g)"
    add("--suite-timeout", type=_time, default=TimeLimits.suite, metavar="SECONDS", help=text)
    add("--budget", type=_time, metavar="MINUTES", help="then end with what is known so far")
    add("--shard", type=flags.shard, metavar="I/N", help="test the Ith of N shares, from 1")
    add("--write-patch", action="store_true", help="write the patches to patches/")
    add("-y", "--yes", action="store_true", help="run the dependents' code without asking")
    add("--format", choices=("table", "markdown"), default="table", help="default: table")
    flags.add_matrix_file(parser)
    flags.add_repeatable(parser, "--axis")
    flags.add_output(parser)
    add("-j", "--jobs", type=flags.count, metavar="N", help="dependents at a time")
    add("--fresh", action="store_true", help="ignore stored rows")
    add("--refresh", action="store_true", help="solve again, to take in new releases")
    add("--memory", type=flags.size, metavar="SIZE", help="what one check may use")


def _time(text: str) -> float:
    try:
        if 0 < float(text) < 10**7:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")


def run(arguments: argparse.Namespace) -> int:
    name = asking.package(arguments.package)
    matrix, base = _matrix(arguments, name)
    # Its rows are about environments that no matrix has, so they stay out of its tables.
    options = flags.run_options(arguments)
    options = replace(options, out=arguments.out / sweeps.OUT, confirms=False, reuse=False)
    depth = Depth(
        KINDS[: KINDS.index(arguments.evidence) + 1],
        arguments.releases,
        TimeLimits(arguments.test_timeout, arguments.suite_timeout),
        arguments.budget and arguments.budget * 60,
    )
    with cache.in_use():
        trials = SweepTrials(matrix, options, Progress())
        change = read_change(Session(trials), base, name, arguments.old, arguments.new)
        chosen, reach = _dependents(arguments, trials, change)
        _ask(arguments, chosen, reach)
        result, status = downstream(trials, change, chosen, reach, depth)
    sweeps.keep_sweep(arguments.out, result)
    if arguments.write_patch:
        paths = write_patches(asking.patch_folder(matrix), result.proposed, "downstream")
        result.patches = list(map(str, paths))
    if arguments.json:
        print_json({**msgspec.to_builtins(result), "sentence": report.sentence(result)})
    elif arguments.format == "markdown":
        print(report.as_markdown(result))
    else:
        print(printable(report.as_text(result)))
    return status


def _matrix(arguments: argparse.Namespace, name: str) -> tuple[Matrix, Cell]:
    """A matrix.yaml says where packages come from. Its own packages and cases play no part."""
    given = flags.pairs("--axis", arguments.axis)
    if is_recipe(arguments.new):
        given.setdefault("source", ["conda-forge"])
    if name in map(package_name, given):
        raise InputError(f"--axis {name}: --old and --new give its versions; leave it out")
    file = flags.matrix_file(arguments)
    loaded = load(file, arguments.profile, Overrides(axes=given, has_environment=True))
    values = {}
    for axis, choices in loaded.axes.items():
        first, *others = choices.values
        is_given = choices.where.startswith("--axis")
        if is_given and (others or not isinstance(first, str)):
            raise InputError(f"--axis {axis}: a sweep takes one value")
        if is_given or axis in axes.FIXED:
            values[axis] = str(first)
    if machine.subdir() not in loaded.axes["platform"].values:
        raise InputError(f"a sweep runs on this machine's platform, which is {machine.subdir()}")
    base = Cell.of({**values, "platform": machine.subdir()})
    matrix = Matrix(
        loaded.root,
        {axis: axes.Axis((value,)) for axis, value in base.axes.items()},
        loaded.file,
        indexes=loaded.indexes,
        channels=loaded.channels,
        environment=Environment(indexes=loaded.environment.indexes),
        as_of=loaded.as_of,
        check_imports=False,
        hides_variables=True,
        origin=loaded.origin,
    )
    return matrix, base


def _dependents(
    arguments: argparse.Namespace, trials: SweepTrials, change: Change
) -> tuple[list[Dependent], Reach]:
    chosen, reach = [], Reach()
    for text in dict.fromkeys(arguments.dependent):
        chosen.append(dependents.named(Session(trials), change.base, text))
        if chosen[-1].name == change.name:
            raise InputError(f"--dependent {text}: that is the package itself")
    names = {one.name for one in chosen}
    if arguments.limit or not chosen:
        listed, reach = dependents.from_channels(trials, change, arguments.limit or _LIMIT)
        chosen += [one for one in listed if one.name not in names]
    if not chosen:
        why = " ".join(report.reach_lines(reach))
        raise InputError(f"no dependent to test; name one with --dependent. {why}")
    reach.named = len(names)
    if arguments.shard:
        number, count = arguments.shard
        chosen, reach.shard = chosen[number - 1 :: count], f"{number}/{count}"
    return chosen, reach


def _ask(arguments: argparse.Namespace, chosen: Sequence[Dependent], reach: Reach) -> None:
    lines = [
        *report.reach_lines(reach),
        f"This will install these packages and what they need, and run "
        f"{_WHAT_RUNS[arguments.evidence]}:",
        "  " + ", ".join(one.name for one in chosen),
        "That is other people's code. It gets none of your variables, but it runs with your "
        "rights, in no sandbox.",
    ]
    say(printable("\n".join(lines)))
    if arguments.yes:
        return
    if not sys.stdin.isatty():
        raise InputError("nothing was run, as there is no terminal to ask on; give --yes to agree")
    say("Go on? [y/N]")
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise InputError("nothing was run")
