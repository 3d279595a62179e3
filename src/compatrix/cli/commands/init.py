"""Write a first matrix.yaml, from what the project says about itself."""

import argparse
import os
import shlex
from collections.abc import Mapping
from pathlib import Path

import yaml

from compatrix.answers.project import describe, first_matrix
from compatrix.cli.output import say
from compatrix.config.by_name.reading import write_out
from compatrix.errors import InputError
from compatrix.recipes.cisupport import as_matrix
from compatrix.recipes.recipe import find_recipe, read_recipe

_HEAD = """\
# Every combination of these values is a cell, and `zip` moves axes together.
# A value is exact (2.5.1), the newest of a minor (2.10), latest, lowest or auto.
"""
_TEMPLATE = """\
# Every combination of these values is a cell. Any package on PyPI can be an axis.
# A value is exact (2.5.1), the newest of a minor (2.10), latest, lowest or auto.
axes:
  onnx: [1.18.0]
  onnxruntime: [1.20.1, 1.23.2]
  # torch: [2.11.0]  # each torch is about 5 GB on disk

# Files, folders or builtin:NAME: a .onnx file, a script, or a file with model() and inputs().
cases:
  - builtin:gemm_softmax
  - builtin:ort_ir_too_new

# Expected failures are still shown, but do not fail the run.
known:
  - case: ort_ir_too_new
    when: {onnx: ">=1.18", onnxruntime: "<1.23"}
    cause: Unsupported model IR version
"""


def configure(parser: argparse.ArgumentParser) -> None:
    text = "write out the case of hf:ORG/NAME, timm:NAME or torchvision:NAME, and no matrix"
    parser.add_argument("models", nargs="*", metavar="MODEL", help=text)
    parser.add_argument(
        "-m",
        "--matrix",
        type=Path,
        default=Path("matrix.yaml"),
        metavar="FILE",
        help="what to write",
    )
    parser.add_argument(
        "--from-feedstock",
        type=Path,
        metavar="DIR",
        help="make a cell of each variant in this conda-forge feedstock's .ci_support",
    )


def run(arguments: argparse.Namespace) -> int:
    path: Path = arguments.matrix
    if arguments.models and arguments.from_feedstock:
        raise InputError("give MODEL or --from-feedstock, and not both")
    if arguments.models:
        for text in arguments.models:
            case = write_out(text, path.parent)
            say(f"wrote {case}; `compatrix run {shlex.quote(str(case))}` tests it")
        return 0
    exists = InputError(f"{path}: already exists, and is left as it is")
    if os.path.lexists(path):
        raise exists
    feedstock = arguments.from_feedstock
    path.parent.mkdir(parents=True, exist_ok=True)
    text = _from_feedstock(feedstock, path.parent) if feedstock else _from_project(path.parent)
    try:
        with path.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except FileExistsError:
        raise exists from None
    say(f"wrote {path}; `compatrix list` shows its cells, and `compatrix run` tests them")
    return 0


def _from_project(root: Path) -> str:
    project = describe(root)
    if not (project.files or project.tests or project.models):
        say("no project is here, so this is a small example")
        return _TEMPLATE
    keys, choices = first_matrix(project)
    for choice in choices:
        say(choice)
    if project.dependencies and keys["cases"]:
        say("`compatrix bounds` finds the versions of each dependency on which the cases pass")
    return _HEAD + _as_yaml(keys)


def _as_yaml(keys: Mapping[str, object]) -> str:
    return yaml.safe_dump(
        keys, sort_keys=False, default_flow_style=None, width=200, allow_unicode=True
    )


def _from_feedstock(feedstock: Path, root: Path) -> str:
    keys, notes = as_matrix(feedstock)
    recipe = read_recipe(find_recipe(feedstock))
    keys["recipe"] = os.path.relpath(recipe.folder, root.resolve())
    # Without `cases` the built-in ones run, which are about these three packages.
    if recipe.is_named("pytorch"):
        keys["axes"]["torch"] = ["auto"]
    elif not (recipe.is_named("onnx") or recipe.is_named("onnxruntime")):
        keys["cases"] = []
    for note in notes:
        say(f"note: {note}")
    head = (
        "# One cell for each variant of the feedstock. `compatrix run` builds them, and runs the\n"
        "# recipe's tests. An axis on a run requirement tests each build with those versions.\n"
        "# To test published packages, replace `recipe` by an axis such as `torch: [latest]`.\n"
    )
    return head + _as_yaml(keys)
