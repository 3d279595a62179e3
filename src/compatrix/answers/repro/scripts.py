"""Finding a report's scripts, and adding what their author took for granted. No step is moved."""

import ast
import itertools
import re
import sys
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from compatrix.answers.repro.code import Script, is_remark, parse, read_script, without_comments
from compatrix.answers.repro.prose import Block
from compatrix.answers.repro.symptoms import errors_in
from compatrix.model.names import WELL_KNOWN

# sympy's maintainers use julia for its colours.
_LANGUAGES = re.compile(r"|i?py(thon)?3?|pycon|python-repl|text|console|sh|shell|bash|julia")
_INLINE = re.compile(r"`((?:import|from) [^`\n]+|[\w.]+\([^`\n]+\)[^`\n]*)`")
_PROMPT = re.compile(r"\s*(>>>|In ?\[[\d ]*\]:)( |$|(?=[A-Za-z]))")
_START = re.compile(r"(?m)^(?P<indent>[ \t]*)(>>>|In ?\[[\d ]*\]:|import \w|from [\w.]+ import )")
_STEP = re.compile(r"import \w|from \S+ import |print\(|\w+ = |[a-z]\w*(\.\w|\[)")
#: A printed value that is valid Python, and has no name but those that `repr` gives.
_RESULT = re.compile(
    r"(?:'[^']*'|[^\w']|\d[\dej]*+|(?:array|tensor|Timestamp|Out|True|False|nan|inf|dtype=\w+)\b)++"
)
_CONTINUATION = re.compile(r"\s*\.\.\.:?( |$)")
_ANSWER = re.compile(r"\s*Out ?\[[\d ]*\]: ?")
_HEADER = re.compile(r"(?m)^# /// script\n(#.*\n)+?# ///\n")
_COMMAND = re.compile(r"""(?m)^(?:\$ )?python[\d.]* -c (["'])((?:import|from) [^\n]+)\1$""")
_SHELL = re.compile(r"!|%%?[a-z]|(exit|quit)\(\)|\$ |pip3? install ")
#: The names that mean the same in every report.
_CUSTOMARY = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "pa": "import pyarrow as pa",
    "nx": "import networkx as nx",
    "ort": "import onnxruntime as ort",
    "nn": "from torch import nn",
    "plt": "import matplotlib.pyplot as plt",
    "display": "display = print",
    "TensorProto": "from onnx import TensorProto",
    "helper": "from onnx import helper",
}
#: Those left out may as well have come from numpy, scipy or `from datetime import`.
_MODULES = {*WELL_KNOWN, *sys.stdlib_module_names} - {"array", "signal", "random", "datetime"}
_OF_PANDAS = ("DataFrame", "Series", "Index", "MultiIndex", "Timestamp", "Timedelta", "date_range")
_OF_SCIPY = "integrate|interpolate|linalg|ndimage|optimize|signal|sparse|spatial|special|stats"
#: A script that uses one of these without importing it is about sympy.
_OF_SYMPY = ("S", "oo", "Symbol", "symbols", "Matrix", "integrate", "limit", "simplify", "solve")
#: A letter that is not defined is taken for a symbol. The capitals left out are sympy's.
_LETTER = re.compile(r"[a-zABCDFGHJKLMPRTUVWXYZ](_?\d+)?|alpha|theta|mu|sigma|tau|phi|omega")
#: The characters with which `isympy` draws a formula.
_DRAWN = re.compile(r"[─⋅√⎡⎛⎧⌠∞∅ⅈℯπ]")


@dataclass(frozen=True)
class Session:
    #: Without prompts, shell and notebook commands, and a header of its own.
    code: str
    output: str = ""
    interactive: bool = False


def find_scripts(blocks: Sequence[Block]) -> list[Script]:
    """Fenced ones if there are any, or else those in plain text, or else those in backticks."""
    fenced, unfenced, inline = [], [], []
    for position, block in enumerate(blocks):
        unfenced.append(_embedded(block, position))
        if not block.fenced:
            inline += [read_script(span, (position,)) for span in _INLINE.findall(block.text)]
        elif _LANGUAGES.fullmatch(block.language):
            fenced.append(_piece(read_session(block.text), position) or unfenced[-1])
    text = "\n".join(block.text for block in blocks)
    fallback: list[Script] = []
    for pieces in (fenced, unfenced, inline):
        found = _whole_scripts(filter(None, pieces), text)
        working = [script for script in found if not script.only_shows_versions]
        if working:
            return working
        fallback = fallback or found
    return fallback


def is_aside(script: Script, scripts: Sequence[Script], blocks: Sequence[Block]) -> bool:
    """Whether it is shown as one that works, or only leads up to another."""
    leads = not isinstance(script.tree.body[-1], ast.Expr | ast.Assert | ast.Try)
    for other in scripts:
        continues = set(script.blocks) < set(other.blocks) and not other.undefined
        if other.writer is script or (leads and continues and not blocks[other.blocks[-1]].wanted):
            return True
    return blocks[script.blocks[-1]].wanted


def _whole_scripts(candidates: Iterable[Script], report: str) -> list[Script]:
    pieces: list[Script] = []
    scripts: list[Script] = []
    for script in candidates:
        if pieces and _is_a_value(script, pieces[-1]):
            continue
        pieces.append(script)
        # A block may stand on earlier ones, which define a model or hold the imports.
        for earlier in reversed(pieces[:-1]):
            if script.undefined & earlier.defined or (script.undefined and "*" in earlier.defined):
                script = joined(earlier, script)
        script = completed(script, report)
        if script.modules:
            scripts.append(replace(script, writer=_writer_for(script, scripts)))
    return scripts


def joined(first: Script, second: Script) -> Script:
    source = f"{first.source}\n\n{second.source}"
    interactive = first.interactive or second.interactive
    both = read_script(source, (*first.blocks, *second.blocks), interactive=interactive)
    return replace(both, output=second.output) if both else second


def _is_a_value(piece: Script, earlier: Script) -> bool:
    """Output such as `array([1, 2])` or `y: 2*sin(x)` is valid Python too."""
    steps = [node for node in piece.tree.body if not is_remark(node)]
    if piece.interactive or not all(isinstance(node, ast.Expr) for node in steps):
        return False
    for call in piece.calls:
        is_method = "." in call and not re.fullmatch(r"(np|numpy)\.[a-z]+(\d+|_)", call)
        if is_method or call == "print" or call in earlier.defined:
            return False
    return True


def _embedded(block: Block, position: int) -> Script | None:
    """From the first import or prompt, up to the first line that is indented less."""
    start = _START.search(block.text)
    # A traceback quotes the import that failed.
    if not start or re.search(r'Traceback|File "', block.text.partition("import ")[0]):
        return None
    lines = []
    for line in block.text[start.start() :].split("\n"):
        if line[: len(start["indent"])].strip():
            break
        lines.append(line)
    session = read_session("\n".join(lines))
    if block.fenced:
        return _piece(session, position)
    steps = _first_steps(session.code.split("\n"), has_prompts=session.interactive)
    return read_script("\n".join(steps), (position,), interactive=session.interactive)


def _piece(session: Session, position: int) -> Script | None:
    """Without the results that are pasted between its steps, where no prompt marks them."""
    lines = session.code.split("\n")
    typed = _first_steps(lines, has_prompts=bool(session.output))
    printed: list[str] = []
    while typed and len(typed) + len(printed) < len(lines):
        line, *rest = lines[len(typed) + len(printed) :]
        steps = _first_steps([line, *rest]) if _STEP.match(line) else []
        typed += steps
        if not steps:
            printed.append(_ANSWER.sub("", line, count=1))
    piece = read_script("\n".join(typed), (position,), interactive=session.interactive)
    return piece and replace(piece, output="\n".join(printed).strip("\n"))


def _first_steps(lines: list[str], *, has_prompts: bool = False) -> list[str]:
    """As many lines as are valid Python, up to a result that happens to be valid too."""
    while True:
        try:
            body = parse("\n".join(lines)).body
            break
        except SyntaxError as error:
            lines = lines[: min(error.lineno or 1, len(lines)) - 1]
    for before, node in itertools.pairwise(body):
        follows_a_value = isinstance(before, ast.Expr) and node.col_offset == 0
        if follows_a_value and not has_prompts and _RESULT.fullmatch(ast.unparse(node)):
            return lines[: node.lineno - 1]
    return lines


def _writer_for(reader: Script, earlier: Sequence[Script]) -> Script | None:
    if reader.writes_files:
        return None
    for script in reversed(earlier):
        shares_a_file = set(script.file_names) & set(reader.file_names)
        if shares_a_file and script.writes_files and script.blocks[0] not in reader.blocks:
            return script
    return None


def read_session(text: str) -> Session:
    command = _COMMAND.search(text)
    if command:
        return Session(command[2], text[command.end() :].strip("\n"))
    lines = _HEADER.sub("", text + "\n").split("\n")
    prompts = [number for number, line in enumerate(lines) if _PROMPT.match(line)]
    # In valid Python, a `>>>` is part of a docstring.
    if not prompts or (">>>" in text and read_script(_python(lines))):
        return Session(_python(lines))
    # What comes before the first prompt is set-up from a file, or else a banner.
    first = prompts[0]
    typed = lines[:first] if read_script(_python(lines[:first]), interactive=True) else []
    exchanges = _exchanges(lines[first:])
    printed = []
    for number, (step, answer) in enumerate(exchanges, 1):
        goes_on = errors_in("\n".join(answer)) and number < len(exchanges)
        typed += _caught(step) if goes_on else step
        printed += answer
    return Session(_python(typed), "\n".join(printed).strip("\n"), interactive=True)


def _exchanges(lines: list[str]) -> list[tuple[list[str], list[str]]]:
    """What was typed at each prompt, and what that printed. The first line has a prompt."""
    exchanges: list[tuple[list[str], list[str]]] = []
    for line in lines:
        prompt = _PROMPT.match(line)
        if prompt:
            exchanges.append(([line[prompt.end() :]], []))
            continue
        typed, printed = exchanges[-1]
        more = None if printed else _CONTINUATION.match(line)
        code = without_comments("\n".join(typed))
        if more:
            typed.append(line[more.end() :])
        elif not printed and sum(map(code.count, "([{")) > sum(map(code.count, ")]}")):
            # A statement that was pasted has no prompt on its other lines.
            typed.append(line)
        else:
            printed.append(_ANSWER.sub("", line, count=1))
    return [(typed, printed) for typed, printed in exchanges if "".join(typed + printed).strip()]


def _caught(typed: list[str]) -> list[str]:
    """A prompt goes on after an exception."""
    body = textwrap.indent(textwrap.dedent("\n".join(typed)), "    ").split("\n")
    handler = ["except Exception as error:", '    print(f"{type(error).__name__}: {error}")']
    return ["try:", *body, *handler]


def _python(lines: list[str]) -> str:
    kept = [line for line in lines if not _SHELL.match(line)]
    return textwrap.dedent("\n".join(kept)).strip("\n")


def completed(script: Script, report: str) -> Script:
    lines = []
    for name in sorted(script.unbound):
        # As in the report's "scipy.stats.norm is wrong".
        home = re.search(rf"(?<![\w./])(?:scipy\.)?({_OF_SCIPY})\.{name}\b", report)
        is_module = re.search(rf"\b{name}\.\w", script.source)
        if name in _CUSTOMARY:
            lines.append(_CUSTOMARY[name])
        elif name in _OF_PANDAS and name in script.undefined and "pandas" in report.lower():
            lines.append(f"from pandas import {name}")
        elif name in _MODULES and is_module:
            lines.append(f"import {name}")
        elif re.fullmatch(_OF_SCIPY, name) and is_module and name in script.undefined:
            lines.append(f"from scipy import {name}")
        elif home and "scipy" in report.lower() and name in script.undefined:
            lines.append(f"from scipy.{home[1]} import {name}")
    return _with_sympy(_rewritten(script, [*lines, script.source]), report)


def _with_sympy(script: Script, report: str) -> Script:
    """Scripts about sympy are typed into `isympy`, which has imported all of it."""
    if not set(script.modules) <= {"sympy", "numpy", "mpmath", "matplotlib"}:
        return script
    is_named = "sympy" in script.modules or ("sympy" in report.lower() and not script.modules)
    if not is_named and script.unbound.isdisjoint(_OF_SYMPY):
        return script
    lines, letters = ["from sympy import *"], []
    for name in sorted(script.unbound):
        # var() and sympy.abc define names that cannot be seen from here.
        if _LETTER.fullmatch(name) and not re.search(r"\bvar\(|abc import \*", script.source):
            letters.append(name)
            kind = "Function" if name in script.calls else "Symbol"
            assumptions = ", integer=True" if name in ("k", "m", "n") else ""
            lines.append(f"{name} = {kind}('{name}'{assumptions})")
    if len(lines) == 1 and (not script.unbound or lines[0] in script.source):
        return script
    return _rewritten(replace(script, assumed=tuple(letters)), [*lines, script.source])


def with_echo(script: Script, report: str = "") -> Script:
    """Show each top-level expression, as the prompt or notebook that it was typed into did."""
    statements: list[ast.stmt] = []
    for node in script.tree.body:
        statements += node.body if isinstance(node, ast.Try) else [node]
    shown = list(filter(has_value, statements))
    # ast counts columns in bytes.
    lines = bytearray(script.source.encode()).split(b"\n")
    for node in reversed(shown):
        opening, closing = b"sys.displayhook(", b")"
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Tuple):
            opening, closing = b"sys.displayhook((", b"))"
        start, end = node.col_offset, node.end_col_offset
        lines[(node.end_lineno or 0) - 1][end:end] = closing
        lines[node.lineno - 1][start:start] = opening
    source = b"\n".join(lines).decode()

    match script.tree.body[-1]:
        case ast.Assign([ast.Name(name)]) if not shown and "print" not in script.calls:
            source += f"\nsys.displayhook({name})"
    if source == script.source:
        return script
    if "sympy" in script.modules and _DRAWN.search(report):
        source = f"import sympy\nsympy.init_printing(use_unicode=True, wrap_line=False)\n{source}"
    return _rewritten(script, ["import sys", source])


def has_value(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Call(ast.Name("print")) | ast.Constant()):
            return False
    return isinstance(node, ast.Expr)


def _rewritten(script: Script, lines: list[str]) -> Script:
    # Nothing may come before an import from __future__.
    new = read_script("\n".join(lines), interactive=True)
    if new is None or "__future__" in script.source:
        return script
    return replace(script, source=new.source, tree=new.tree)
