"""List the recorded failures that an environment or an ONNX file matches."""

import argparse
import os
import shutil
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from compatrix.answers.atlas.answer import diagnose
from compatrix.answers.doctor import doctor, is_made_by, versions_of
from compatrix.answers.doctor_links import Diagnosis, inspected, looked_up
from compatrix.answers.stacks import Stack, applied, stated_stack
from compatrix.cli import asking, flags
from compatrix.cli.progress import Progress
from compatrix.config.by_name.names import is_model_name, parse
from compatrix.config.environments.interpreter import find, read_interpreter
from compatrix.config.environments.read import FORMS
from compatrix.config.load import read_cards
from compatrix.config.nodes import wrap
from compatrix.config.paths import shipped
from compatrix.errors import InputError
from compatrix.model.names import requirement_name
from compatrix.model.row import Row
from compatrix.model.words import listed
from compatrix.results import jsonl, rowsets, staleness
from compatrix.system import machine

_RUNTIMES = ">=1.16"


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    text = f"MODEL.onnx, or {FORMS} (default: the active environment)"
    add("environment", nargs="?", metavar="ENV", help=text)
    add("--python", metavar="PATH", help="an interpreter, or its environment's folder")
    text = "rows, or an --out folder (default: the rows that come with compatrix)"
    add("--results", type=Path, action="append", metavar="FILE", help=text)
    text = f"the releases of onnxruntime that MODEL.onnx is loaded on (default: {_RUNTIMES})"
    add("--runtimes", type=_specifier, metavar="RANGE", help=text)
    flags.add_repeatable(parser, "--gpu")
    flags.add_choice(parser)
    flags.add_output(parser)


def _specifier(text: str) -> str:
    try:
        return str(SpecifierSet(text))
    except InvalidSpecifier:
        raise argparse.ArgumentTypeError(f"{text!r} is no range, such as '>=1.20,<1.24'") from None


def _recorded(files: list[Path]) -> list[Row]:
    # Only the user's own store can be held against the cases in this folder.
    if all(file.is_dir() for file in files):
        return rowsets.stored_rows(files)
    rows: list[Row] = []
    for file in files:
        rows += jsonl.read_rows(file)
    return staleness.marked(rows)


def run(arguments: argparse.Namespace) -> int:
    text = arguments.environment or ""
    if is_model_name(text) and not parse(text).file.endswith(".onnx"):
        raise InputError(f"{text}: doctor reads an ONNX file, as hf:ORG/NAME/PATH.onnx; try `run`")
    if is_model_name(text) or text.lower().endswith(".onnx"):
        return _of_model(arguments)
    if (arguments.environment or "").lower().endswith(".ort"):
        raise InputError("doctor cannot read a .ort file; `compatrix run` loads one in each cell")
    if arguments.runtimes:
        raise InputError("--runtimes is for MODEL.onnx")
    stack = _stack(arguments)
    rows = _recorded(arguments.results or [shipped("tables") / "rows.parquet"])
    own = versions_of(stack, rows)
    if not arguments.results:
        # What another torch exported says nothing of this environment.
        rows = [row for row in rows if not row.made_with or is_made_by(row, own)]
    others = [*stack.environment.requirements, *stack.packages]
    unpinned = [text for text in others if requirement_name(text) not in own]
    if not own.keys() - stack.axes.keys() and unpinned:
        raise InputError(f"{stack.name}: it pins no package to one release, as numpy==2.1.0 does")
    notes = []
    if unpinned:
        notes.append(f"Not compared, for want of one version: {listed(unpinned, 4)}.")
    binaries = _binaries(arguments, stack, own, rows)
    return asking.print_answer(arguments, binaries.added_to(doctor(own, rows, notes)))


def _binaries(
    arguments: argparse.Namespace, stack: Stack, own: dict[str, str], rows: list[Row]
) -> Diagnosis:
    cards = read_cards(wrap(list(flags.overrides(arguments).gpus), "--gpu").items())
    given = arguments.environment
    python = find(given) if given else _interpreter(arguments.python)
    if python:
        return inspected(python, cards)
    if not arguments.results:
        has_binaries = "torch" in own or "onnxruntime-gpu" in own
        rows = []
        if has_binaries:
            rows = list(jsonl.read_rows(shipped("tables") / "links.parquet"))
    return looked_up(stack, own, rows, cards)


def _of_model(arguments: argparse.Namespace) -> int:
    if arguments.gpu:
        raise InputError("--gpu is for an environment, and not for MODEL.onnx")
    if arguments.python:
        raise InputError("give MODEL.onnx or --python, and not both")
    path = Path(arguments.environment)
    files = arguments.results or sorted((shipped("tables") / "atlas").glob("onnx_*.parquet"))
    with Progress() as progress:
        answer = diagnose(path, files, arguments.runtimes or _RUNTIMES, progress)
    return asking.print_answer(arguments, answer)


def _stack(arguments: argparse.Namespace) -> Stack:
    python = machine.PYTHON
    here = {"source": "pypi", "platform": machine.subdir(), "python": python, "cuda": "default"}
    # Nothing is installed, so conda's packages count by their names and versions.
    given = ["source"]
    if arguments.environment is None:
        return applied(read_interpreter(_interpreter(arguments.python)), here, given)
    if arguments.python:
        raise InputError("give ENV or --python, and not both")
    stack = stated_stack(
        arguments.environment, here, arguments.out, given=given, choice=flags.choice(arguments)
    )
    if stack is None:
        raise InputError(f"{arguments.environment}: no such file; expected {FORMS}")
    return stack


def _interpreter(given: str | None) -> Path:
    text = given or os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX") or "python3"
    path = Path(text).expanduser()
    # Not resolved: a virtual environment's python is a link to the one outside it.
    found = shutil.which(path.absolute() / "bin/python" if path.is_dir() else path)
    if not found:
        raise InputError(f"--python {text}: no such interpreter")
    return Path(found)
