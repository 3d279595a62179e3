"""Data goes to stdout, and everything else to stderr."""

import contextlib
import json
import logging
import os
import shutil
import sys
from collections.abc import Iterable

from compatrix.cli import streams
from compatrix.model.row import Row
from compatrix.publish import terminal
from compatrix.publish.grid import Grid
from compatrix.results import jsonl
from compatrix.system.redact import masked_data, storable

_PIPE_WIDTH = 120


def say(text: str) -> None:
    """Never raises: a check that reports its progress must not fail because nobody listens."""
    with contextlib.suppress(OSError, ValueError):
        # One write, so that the lines of two threads stay apart.
        sys.stderr.write(f"{text}\n")
        sys.stderr.flush()


class _Sayer(logging.Handler):
    # Not a StreamHandler: the live display replaces sys.stderr while it lasts.
    def emit(self, record: logging.LogRecord) -> None:
        say(storable(self.format(record)))


def say_debug_records() -> None:
    """What `--verbose` does."""
    logger = logging.getLogger("compatrix")
    logger.setLevel(logging.DEBUG)
    logger.addHandler(_Sayer())


def print_json(value: object) -> None:
    streams.already_masked()
    print(json.dumps(masked_data(value), indent=2))


def print_rows(rows: Iterable[Row]) -> None:
    """A JSON array, written as the rows come."""
    streams.already_masked()
    sys.stdout.write("[")
    for number, line in enumerate(jsonl.lines(rows)):
        sys.stdout.write(("," if number else "") + "\n" + line.rstrip())
    sys.stdout.write("\n]\n")


def print_grid(grid: Grid) -> None:
    width = shutil.get_terminal_size((_PIPE_WIDTH, 0)).columns
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    colour = colour and os.environ.get("TERM") != "dumb"
    sys.stdout.write(terminal.render(grid, max(width, 40), colour=colour))
