"""Build conda recipes for each variant of the matrix, into a local channel."""

import argparse
from dataclasses import asdict
from pathlib import Path

from compatrix.cli import flags
from compatrix.cli.output import print_json, say
from compatrix.cli.recipes import add_cells, recipe_cells
from compatrix.envs.building import build_cells
from compatrix.errors import InputError
from compatrix.recipes.causes import find_cause
from compatrix.runner.execute.variables import for_recipe_tests
from compatrix.system import cache


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "recipes", nargs="*", type=Path, metavar="RECIPE", help="in place of the matrix's `recipe`"
    )
    parser.add_argument(
        "--log", type=Path, metavar="FILE", help="build nothing; say what broke this build log"
    )
    add_cells(parser)
    flags.add_output(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.log:
        return _explain(arguments.log, arguments.json)
    out = flags.run_options(arguments).out
    matrix, source, cells = recipe_cells(arguments, arguments.recipes)
    env_vars = for_recipe_tests(matrix.env)
    reports = []
    with cache.in_use():
        for report in build_cells(source, cells, out, env_vars, say):
            reports.append(report)
            if not arguments.json:
                said = report.cause or " ".join(Path(file).name for file in report.packages)
                print(f"{report.outcome:<11} {report.cell}\n{'':<11} {said}", flush=True)
                if report.cause and report.log:
                    print(f"{'':<11} log: {report.log}", flush=True)
    if arguments.json:
        print_json([asdict(report) for report in reports])
    if any(report.packages for report in reports):
        say(f"the channel is {out / 'channel'}; `compatrix run` tests what was built")
    outcomes = {report.outcome for report in reports}
    if outcomes & {"fail", "timeout", "conflict"}:
        return 1
    return 3 if "error" in outcomes else 0


def _explain(file: Path, as_json: bool) -> int:
    try:
        cause = find_cause(file.read_bytes().decode(errors="replace"))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    if as_json:
        print_json(asdict(cause))
    else:
        print(cause)
    return 0
