"""Finding a report's scripts. No step is moved."""

import ast
import itertools
import re
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from compatrix.answers.repro.blocks import Block
from compatrix.answers.repro.code import Script, is_remark, parse, read_script, without_comments
from compatrix.answers.repro.completing import completed
from compatrix.answers.repro.symptoms import errors_in

# sympy's maintainers use julia for its colours.
_LANGUAGES = re.compile(r"|i?py(thon)?3?|pycon|python-repl|text|console|sh|shell|bash|julia")
_INLINE = re.compile(r"`((?:import|from) [^`\n]+|[\w.]+\([^`\n]+\)[^`\n]*)`")
_PROMPT = re.compile(r"\s*(>>>|In ?\[[\d ]*\]:)( |$|(?=[A-Za-z]))")
_START = re.compile(r"(?m)^(?P<indent>[ \t]*)(>>>|In ?\[[\d ]*\]:|import \w|from [\w.]+ import )")
_STEP = re.compile(r"import \w|from \S+ import |print\(|\w+ = |[a-z]\w*(\.\w|\[)")
#: A printed value that is valid Python, and has no name but those that `repr` gives.
_NAMES = r"array|tensor|Time(stamp|delta)|([A-Z]\w*)?Index|Out|True|False|nan|inf|NaT|dtype=\w*"
_RESULT = re.compile(rf"(?:'[^']*'|[^\w']|\d[\dej]*+|(?:{_NAMES})(?!\w))++")
_CONTINUATION = re.compile(r"\s*\.\.\.:?( |$)")
_ANSWER = re.compile(r"\s*Out ?\[[\d ]*\]: ?")
_HEADER = re.compile(r"(?m)^# /// script\n(#.*\n)+?# ///\n")
_COMMAND = re.compile(r"""(?m)^(?:\$ )?python[\d.]* -c (["'])((?:import|from) [^\n]+)\1$""")
_SHELL = re.compile(r"!|%%?[a-z]|(exit|quit)\(\)|\$ |pip3? install ")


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
    found: list[Script] = []
    for pieces in (fenced, unfenced, inline):
        found += _whole_scripts(filter(None, pieces), text)
        working = [script for script in found if not script.only_shows_versions]
        if working:
            return working
    return found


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
