"""Telling what was typed from what was printed, in a block pasted from a terminal or notebook."""

import inspect
import re
import textwrap
from dataclasses import dataclass

from compatrix.answers.repro.code import read_script, without_comments

IMPORT = re.compile(r"\s*(>>> |In \[\d+\]: )?(import \w|from [\w.]+ import )")
PROMPT = re.compile(r"\s*(>>>|In ?\[[\d ]*\]:)( |$|(?=[A-Za-z]))")
_CONTINUATION = re.compile(r"\s*\.\.\.:?( |$)")
_ANSWER = re.compile(r"\s*Out ?\[[\d ]*\]: ?")
_HEADER = re.compile(r"(?m)^# /// script\n(#.*\n)+?# ///\n")
_EXCEPTION = re.compile(r"\s*[\w.]+(Error|Exception)(:|$)")
#: How people mark a line of output in a script.
_MARKED = re.compile(r"\s*(>>(?!>)|[-=]+>|Out(put)? ?(\[[\d ]*\])?:) ?")
_DATA = re.compile(r"(array\(|dtype=[\w'<]+|nan|inf|True|False|\d[\deEj]*|[-+.,\[\]()\s])++")
_CODE = re.compile(r"(?m)^(import |from [\w.]+ import |print\(|[\w, ]+ = )")
_SHELL = re.compile(r"!|%%?[a-z]|(exit|quit)\(\)|\$ |pip3? install ")


@dataclass(frozen=True)
class Session:
    #: Without prompts, shell and notebook commands, and a header of its own.
    code: str
    output: str = ""
    interactive: bool = False


@dataclass(frozen=True)
class _Exchange:
    typed: list[str]
    printed: list[str]


def read_session(text: str) -> Session:
    lines = _HEADER.sub("", text + "\n").split("\n")
    first = _first_statement(lines)
    if first is None:
        return _without_prompts(lines)
    typed: list[str] = []
    if not PROMPT.match(lines[first]):
        prompts = [number for number, line in enumerate(lines) if line.startswith(">>> ")]
        if not prompts or read_script(_python(lines)):
            return _without_prompts(lines)
        # The set-up was pasted from a file, and the rest from a prompt.
        typed, first = lines[first : prompts[0]], prompts[0]
        if not read_script(_python(typed)):
            return Session(_python(lines))
    exchanges = _exchanges(lines[first:])
    printed = []
    for exchange in exchanges:
        raised = any(map(_EXCEPTION.match, exchange.printed))
        goes_on = raised and exchange is not exchanges[-1]
        typed += _caught(exchange.typed) if goes_on else exchange.typed
        printed += exchange.printed
    return Session(_python(typed), "\n".join(printed).strip("\n"), interactive=True)


def _without_prompts(lines: list[str]) -> Session:
    """A script may have each result pasted under the step that gave it."""
    typed: list[str] = []
    printed: list[str] = []
    depth, in_text, goes_on = 0, False, False
    for line in lines:
        marked = _MARKED.match(line)
        is_data = bool(line.strip()) and _DATA.fullmatch(line)
        if typed and not goes_on and (marked or is_data):
            printed.append(line[marked.end() :] if marked else line)
            continue
        typed.append(line)
        depth += _opened(line)
        in_text ^= (line.count('"""') + line.count("'''")) % 2 == 1
        goes_on = depth > 0 or in_text or line.endswith("\\")
    code = _python(typed)
    if re.search(r"\w", "".join(printed)) and _CODE.search(code) and read_script(code):
        return Session(code, "\n".join(printed), interactive=True)
    return Session(_python(lines))


def _exchanges(lines: list[str]) -> list[_Exchange]:
    """The first line has a prompt."""
    exchanges: list[_Exchange] = []
    for line in lines:
        prompt = PROMPT.match(line)
        if prompt:
            exchanges.append(_Exchange([line[prompt.end() :]], []))
            continue
        last = exchanges[-1]
        more = None if last.printed else _CONTINUATION.match(line)
        if more:
            last.typed.append(line[more.end() :])
        elif not last.printed and sum(map(_opened, last.typed)) > 0:
            # A statement that was pasted has no prompt on its other lines.
            last.typed.append(line)
        else:
            last.printed.append(_ANSWER.sub("", line, count=1))
    return [one for one in exchanges if "".join(one.typed + one.printed).strip()]


def _opened(line: str) -> int:
    """How many more brackets it opens than it closes."""
    text = re.sub(r"""(["']).*?\1""", "", without_comments(line))
    return sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))


def _caught(typed: list[str]) -> list[str]:
    """A prompt goes on after an exception."""
    body = textwrap.indent(textwrap.dedent("\n".join(typed)), "    ").split("\n")
    handler = ["except Exception as error:", '    print(f"{type(error).__name__}: {error}")']
    return ["try:", *body, *handler]


def _first_statement(lines: list[str]) -> int | None:
    """A banner may come before the first prompt. A prompt after an import is in a docstring."""
    for number, line in enumerate(lines):
        if PROMPT.match(line) or IMPORT.match(line):
            return number
    return None


def _python(lines: list[str]) -> str:
    kept = [line for line in lines if not _SHELL.match(line)]
    code = textwrap.dedent("\n".join(kept)).strip("\n")
    # The first line often loses some of its indentation when it is copied.
    aligned = inspect.cleandoc(code)
    return aligned if not read_script(code) and read_script(aligned) else code
