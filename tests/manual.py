"""Reading the commands out of a page of the manual, and trying them on the real parser."""

import importlib
import re
import shlex
from dataclasses import dataclass
from unittest import mock

from compatrix.cli.main import main


@dataclass
class Block:
    language: str
    #: `file` or `append` in a block that starts ```yaml file=NAME, and that name.
    action: str
    name: str
    body: str


def blocks(text):
    found = re.findall(r"(?ms)^```(\w*) ?(\w*)=?(\S*)\n(.*?)^```", text)
    return [Block(*parts) for parts in found]


def command_lines(script):
    """The words after each `compatrix` that starts a line, up to a pipe or a redirection."""
    joined = script.replace("\\\n", " ")
    for line in re.findall(r"(?m)^(?:\$ )?(?:\w+=\S+ )?compatrix (.*)", joined):
        words = shlex.split(line, comments=True)
        for end in (">", "|", "&&"):
            if end in words:
                words = words[: words.index(end)]
        yield words


def is_accepted(words):
    """Whether compatrix takes these arguments. The command itself does not run."""
    module = importlib.import_module(f"compatrix.cli.commands.{words[0]}")
    with mock.patch.object(module, "run", return_value=0):
        try:
            return main(words) == 0
        except SystemExit as stop:
            return stop.code == 0
