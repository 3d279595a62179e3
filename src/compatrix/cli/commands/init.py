"""Write a matrix.yaml to start from."""

import argparse
import os
from pathlib import Path

from compatrix.cli.output import say
from compatrix.errors import InputError

_TEMPLATE = """\
# Every combination of these values is a cell. Any package on PyPI can be an axis.
# A value is exact (2.5.1), the newest of a minor (2.10), latest, lowest or auto.
axes:
  torch: [2.11.0]  # each torch is about 5 GB on disk
  onnx: [1.18.0]
  onnxruntime: [1.20.1, 1.23.2]

# Files, folders or builtin:NAME. A model case defines model() and inputs().
cases:
  - builtin:mlp
  - builtin:ort_ir_too_new

# Expected failures are still shown, but do not fail the run.
known:
  - case: ort_ir_too_new
    when: {onnx: ">=1.18", onnxruntime: "<1.23"}
    cause: Unsupported model IR version
"""


def configure(parser: argparse.ArgumentParser) -> None:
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
    feedstock = arguments.from_feedstock
    text = _from_feedstock(feedstock, path.parent) if feedstock else _TEMPLATE
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("x", encoding="utf-8") as stream:
            stream.write(text)
    except FileExistsError:
        raise InputError(f"{path}: already exists, and is left as it is") from None
    say(f"wrote {path}; `compatrix list` shows its cells, and `compatrix run` tests them")
    return 0


def _from_feedstock(feedstock: Path, root: Path) -> str:
    import yaml

    from compatrix.recipes.cisupport import as_matrix
    from compatrix.recipes.recipe import find_recipe

    keys, notes = as_matrix(feedstock)
    keys["recipe"] = os.path.relpath(find_recipe(feedstock), root.resolve())
    for note in notes:
        say(f"note: {note}")
    head = (
        "# One cell for each variant of the feedstock. `compatrix run` builds and tests them.\n"
        "# To test published packages, replace `recipe` by an axis such as `torch: [latest]`.\n"
    )
    return head + yaml.safe_dump(keys, sort_keys=False, default_flow_style=None, width=200)
