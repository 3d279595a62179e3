"""`nox -s bench`: prints the tables of docs/speed.md."""

import argparse
import contextlib
import os
import sys
import tempfile
from pathlib import Path

from bench import commands
from bench.race import SIZES, race
from bench.scale import scale
from compatrix.system import machine

PARTS = ("commands", "compatrix", "baseline", "scale")

parser = argparse.ArgumentParser(prog="nox -s bench --")
parser.add_argument("--cells", type=int, choices=SIZES, default=48)
parser.add_argument("--torch", nargs="+", metavar="VERSION", help="in place of the usual two")
parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
parser.add_argument(
    "--sample", type=int, metavar="N", help="cells for the noxfile (default: to 48)"
)
parser.add_argument("--work", type=Path, help="a new folder to work in, and to keep")
arguments = parser.parse_args()

with contextlib.ExitStack() as stack:
    # Beside the checkout: /tmp is often another file system, where uv cannot link.
    work = arguments.work or Path(
        stack.enter_context(tempfile.TemporaryDirectory(".bench", dir="."))
    )
    work = work.resolve()
    work.mkdir(exist_ok=not arguments.work)
    variables = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    print(f"{machine.describe()}; {machine.cores()} cores\n")
    if "commands" in arguments.parts:
        commands.commands(work, list(commands.SIZES), commands.LINES)
    agreed = True
    if {"compatrix", "baseline"} & set(arguments.parts):
        axes = SIZES[arguments.cells]
        axes = {**axes, "torch": arguments.torch or axes["torch"]}
        sample = arguments.sample or 48
        agreed = race(axes, work, variables, sample * ("baseline" in arguments.parts))
    if "scale" in arguments.parts:
        scale(work, variables)
sys.exit(0 if agreed else 1)
