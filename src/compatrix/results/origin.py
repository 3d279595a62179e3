"""Which matrix a row came from, as the arguments of its `command` give it."""

import argparse
import functools
import re
import shlex
from typing import NamedTuple

from compatrix.config.overrides import DEFAULT_FILE

# These narrow a run to one check, and follow the arguments that make the matrix.
_SELECTION = re.compile(r" --(?:cell|case|route) ")
# With these the command line chose the cell, or the maker, and not the file.
_CELL_FLAGS = ("--axis", "--python", "--env", "--made-with")


class Origin(NamedTuple):
    file: str
    profile: str | None = None
    tags: tuple[str, ...] = ()
    #: Cases that were given as arguments, and the words after `--`. Both replace the file's.
    cases: tuple[str, ...] = ()
    command: tuple[str, ...] = ()
    chose_cells: bool = False


def origin_of(command: str) -> Origin | None:
    """None for a row that no `compatrix run` repeats, such as a bundle's."""
    if not command.startswith("compatrix run "):
        return None
    selection = _SELECTION.search(command)
    matrix_part = command[: selection.start()] if selection else command
    return _parse(matrix_part, command.partition(" -- ")[2])


@functools.lru_cache(maxsize=1024)
def _parse(matrix_part: str, command_part: str) -> Origin | None:
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("-m", "--matrix", default=str(DEFAULT_FILE))
    parser.add_argument("--profile")
    parser.add_argument("--tag", action="append", default=[])
    try:
        words = shlex.split(matrix_part)[2:]
        command = shlex.split(command_part)
        flags, _ = parser.parse_known_args(words)
    except (ValueError, argparse.ArgumentError):
        return None
    cases = []
    for word in words:
        if word.startswith("-"):
            break
        cases.append(word)
    return Origin(
        flags.matrix,
        flags.profile,
        tuple(flags.tag),
        tuple(cases),
        tuple(command),
        chose_cells=any(flag in words for flag in _CELL_FLAGS),
    )
