"""List the recorded failures that an existing environment's versions match."""

import argparse
import os
import shutil
from pathlib import Path

from compatrix.answers.doctor import doctor, installed
from compatrix.cli import asking
from compatrix.config.paths import shipped
from compatrix.errors import InputError
from compatrix.results import jsonl


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--python", metavar="PATH", help="an interpreter or environment (default: the active one)")
    text = "rows, or an --out folder (default: the rows that come with compatrix)"
    add("--results", type=Path, action="append", metavar="FILE", help=text)
    add("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> int:
    files = arguments.results or [shipped("tables") / "rows.jsonl.xz"]
    own = installed(_interpreter(arguments.python))
    return asking.tell(arguments, doctor(own, (r for f in files for r in jsonl.read_rows(f))))


def _interpreter(given: str | None) -> Path:
    text = given or os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX") or "python3"
    path = Path(text).expanduser()
    # Not resolved: a virtual environment's python is a link to the one outside it.
    if found := shutil.which(path.absolute() / "bin/python" if path.is_dir() else path):
        return Path(found)
    raise InputError(f"--python {text}: no such interpreter")
