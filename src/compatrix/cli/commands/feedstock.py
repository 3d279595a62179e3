"""Write a conda-forge feedstock for a recipe, with the matrix's variants."""

import argparse
import re
from dataclasses import asdict
from pathlib import Path

from compatrix.cli.output import print_json, say
from compatrix.cli.recipes import add_cells, recipe_cells
from compatrix.errors import CompatrixError, InputError, MachineError
from compatrix.model.origin import DEFAULT_OUT
from compatrix.recipes.causes import BuildFailed
from compatrix.recipes.feedstock import write_feedstock
from compatrix.sources.conda.recipes import toolchain
from compatrix.system import cache


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="where to write it")
    add("--recipe", type=Path, metavar="RECIPE", help="in place of the matrix's `recipe`")
    add(
        "--maintainer",
        action="append",
        default=[],
        type=_handle,
        metavar="HANDLE",
        help="a GitHub handle, for a recipe that lists no maintainers",
    )
    add_cells(parser)
    add("--json", action="store_true", help="print JSON")
    parser.set_defaults(out=DEFAULT_OUT)


def run(arguments: argparse.Namespace) -> int:
    given = [arguments.recipe] if arguments.recipe else []
    matrix, source, cells = recipe_cells(arguments, given, own_variants=False)
    if len(matrix.recipes) > 1:
        raise InputError("a feedstock holds one recipe; choose with --recipe")
    (configs,) = source.recipes.configs
    with cache.in_use():
        try:
            variants = []
            for cell in cells:
                platform, wanted = cell.axes["platform"], source.wanted(cell, exact=False)
                variants.append((platform, source.recipes.values(configs, platform, wanted)))
            made = write_feedstock(
                toolchain(), configs, variants, arguments.folder, arguments.maintainer
            )
        except BuildFailed as failed:
            say(failed.log[-5000:])
            raise (MachineError if failed.cause.machine else CompatrixError)(str(failed)) from None
    for note in made.notes:
        say(f"note: {note}")
    if arguments.json:
        print_json({**asdict(made), "folder": str(made.folder)})
    else:
        print("\n".join([f"rendered {made.folder}, with these jobs:", *made.jobs, made.lint]))
    return 0 if made.clean else 1


def _handle(text: str) -> str:
    if not re.fullmatch(r"@?[A-Za-z0-9][\w-]*(/[\w.-]+)?", text, re.ASCII):
        raise argparse.ArgumentTypeError(f"{text!r} is not a GitHub handle")
    return text.removeprefix("@")
