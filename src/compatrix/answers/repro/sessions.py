"""Telling what was typed from what was printed, in a block pasted from a terminal or notebook."""

import re
import textwrap
from dataclasses import dataclass

from compatrix.answers.repro.code import read_script

IMPORT = re.compile(r"\s*(>>> |In \[\d+\]: )?(import \w|from [\w.]+ import )")
_PROMPT = re.compile(r"\s*(>>>|In ?\[[\d ]*\]:)( |$|(?=[A-Za-z]))")
_CONTINUATION = re.compile(r"\s*\.\.\.:?( |$)")
_ANSWER = re.compile(r"\s*Out ?\[[\d ]*\]: ?")
_HEADER = re.compile(r"(?m)^# /// script\n(#.*\n)+?# ///\n")
_SHELL = re.compile(r"!|%%?[a-z]|\$ |pip3? install ")


@dataclass(frozen=True)
class Session:
    #: Without prompts, shell and notebook commands, and a header of its own.
    code: str
    output: str = ""
    interactive: bool = False


def read_session(text: str) -> Session:
    lines = _HEADER.sub("", text + "\n").split("\n")
    first = _first_statement(lines)
    if first is None:
        return Session(_python(lines))
    typed: list[str] = []
    if not _PROMPT.match(lines[first]):
        prompts = [number for number, line in enumerate(lines) if line.startswith(">>> ")]
        if not prompts or read_script(_python(lines)):
            return Session(_python(lines))
        # The set-up was pasted from a file, and the rest from a prompt.
        typed, first = lines[first : prompts[0]], prompts[0]
        if not read_script(_python(typed)):
            return Session(_python(lines))
    printed = []
    typing = False
    for line in lines[first:]:
        prompt = _PROMPT.match(line)
        if typing and not prompt:
            prompt = _CONTINUATION.match(line)
        typing = prompt is not None
        if prompt:
            typed.append(line[prompt.end() :])
        else:
            printed.append(_ANSWER.sub("", line, count=1))
    return Session(_python(typed), "\n".join(printed).strip("\n"), interactive=True)


def _first_statement(lines: list[str]) -> int | None:
    """A banner may come before the first prompt. A prompt after an import is in a docstring."""
    for number, line in enumerate(lines):
        if _PROMPT.match(line) or IMPORT.match(line):
            return number
    return None


def _python(lines: list[str]) -> str:
    kept = [line for line in lines if not _SHELL.match(line)]
    return textwrap.dedent("\n".join(kept)).strip("\n")
