"""Finding a report's scripts. Nothing here runs them."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace

from compatrix.answers.repro.blocks import Block
from compatrix.answers.repro.code import Script, is_remark, parse, read_script
from compatrix.answers.repro.completing import with_calls, with_current_names, with_imports
from compatrix.answers.repro.expectations import introduces_health, praises
from compatrix.answers.repro.isympy import with_sympy
from compatrix.answers.repro.sessions import IMPORT, PROMPT, read_session
from compatrix.answers.repro.wording import CONTRAST

_LANGUAGES = (
    *("", "python", "python3", "py", "py3", "pycon", "ipython"),
    *("text", "console", "sh", "shell", "bash", "python-repl", "ipython3"),
    # sympy's maintainers use it for its colours.
    "julia",
)
_INLINE = re.compile(r"`((?:import|from) [^`\n]+)`")
_INLINE_CALL = re.compile(
    r"`([^`\n]*\w\([^`\n]+)`+(?=,? (?:\w+ly |now |still )?(?:gives|returns|yields|raises|outputs"
    r"|produces|throws|fails|crashes|hangs|evaluates|results|prints|should)\b)"
)
#: Whatever is said of it, such a call of sympy's is a question and not an answer.
_INLINE_TASK = re.compile(
    r"`([^`\n]*\b(?:integrate|limit|\w*solve\w*|\w*simp(?:lify)?|series|summation|factor|doit)"
    r"\([^`\n]*)`"
)
_COMMAND = re.compile(r"""(?m)^(?:\$ )?python[\d.]* -c (["'])((?:import|from) [^\n]+)\1$""")
_LEADS_TO_OUTPUT = re.compile(
    r"(?i)\b(gives?|gets?|got|returns?|prints?|yields?|produces?|outputs?|results?|answer"
    r"|expect\w*|should be|instead of)\b(?!.*\b(with|from|for|by|if|when)\W*$)"
)
_MAX_LINES = 3000


def find_scripts(blocks: Sequence[Block]) -> list[Script]:
    """Every script of the report, the likeliest to show the bug first."""
    sources = (
        _fenced_pieces(blocks),
        _unfenced_pieces(blocks),
        _inline_pieces(blocks, _INLINE),
        _inline_pieces(blocks, _INLINE_CALL),
        _inline_pieces(blocks, _INLINE_TASK),
    )
    text = "\n".join(block.text for block in blocks)
    scripts = _likeliest([_completed(pieces, text) for pieces in sources])

    def rank(script: Script) -> tuple[bool, bool, bool]:
        prepares = any(_continues(other, script) for other in scripts)
        control = _is_control(script, scripts, blocks)
        return bool(script.undefined), prepares or not script.acts, control

    return [replace(one, is_aside=any(rank(one)[1:])) for one in sorted(scripts, key=rank)]


def _completed(pieces: Sequence[Script], report: str) -> list[Script]:
    scripts: list[Script] = []
    for number, piece in enumerate(pieces):
        script = _with_definitions(piece, pieces[:number])
        script = with_current_names(with_imports(script, report), report)
        script = with_calls(with_sympy(script, is_named="sympy" in report.lower()))
        if script.modules:
            scripts.append(replace(script, writer=_writer_for(script, scripts)))
    return scripts


def _likeliest(groups: Sequence[list[Script]]) -> list[Script]:
    """The first group that does more than show versions, unless an import is all there is."""
    for scripts in groups:
        working = [script for script in scripts if not script.only_shows_versions]
        if working:
            return working
    return next(filter(None, groups), [])


def joined(first: Script, second: Script) -> Script:
    source = f"{first.source}\n\n{second.source}"
    interactive = first.interactive or second.interactive
    both = read_script(source, (*first.blocks, *second.blocks), interactive=interactive)
    return replace(both, rest=second.rest) if both else second


def _fenced_pieces(blocks: Sequence[Block]) -> list[Script]:
    pieces: list[Script] = []
    for position, block in enumerate(blocks):
        if block.fenced and block.language in _LANGUAGES:
            command = _COMMAND.search(block.text)
            session = read_session(command[2] if command else block.text)
            piece = read_script(session.code, (position,), interactive=session.interactive)
            piece = piece or _valid_start(block, position)
            announced = bool(pieces and _LEADS_TO_OUTPUT.search(block.caption))
            if piece and not _is_a_value(piece, announced=announced):
                pieces.append(piece)
    return pieces


def _valid_start(block: Block, position: int) -> Script | None:
    """The script in a block that goes on with its output, or with a slip of the pen."""
    # A traceback quotes the import that failed.
    if re.search(r'Traceback|File "', block.text.partition("import ")[0]):
        return None
    piece = _embedded(block.text, position)
    if piece is None:
        return None
    code = read_session("\n".join(_from_first_import(block.text.split("\n")))).code
    return replace(piece, rest=code.removeprefix(piece.source).strip("\n"))


def _is_a_value(piece: Script, *, announced: bool) -> bool:
    """Output such as `array([1, 2])` or `2*sin(x)` is valid Python too."""
    if piece.interactive or not all(isinstance(node, ast.Expr) for node in piece.tree.body):
        return False
    acts = [call for call in piece.calls if not re.fullmatch(r"(np|numpy)\.[a-z]+(\d+|_)", call)]
    if announced and not any(call == "print" or "." in call for call in acts):
        return True
    return all(re.fullmatch(r"array|tensor|np\.(u?int|float)\d+", call) for call in piece.calls)


def _unfenced_pieces(blocks: Sequence[Block]) -> list[Script]:
    pieces = []
    for position, block in enumerate(blocks):
        piece = _valid_start(block, position) if block.fenced else _embedded(block.text, position)
        if piece:
            pieces.append(piece)
    return pieces


def _inline_pieces(blocks: Sequence[Block], pattern: re.Pattern[str]) -> list[Script]:
    pieces = []
    for position, block in enumerate(blocks):
        if block.fenced:
            continue
        for span in pattern.findall(block.text):
            piece = read_script(span, (position,))
            # As in "`solve()` is wrong", which only names a function.
            if piece and not re.fullmatch(r"[\w.]+\(\)", span):
                pieces.append(piece)
    return pieces


def _embedded(text: str, position: int) -> Script | None:
    """In plain text: from the first import or prompt, as many lines as are valid Python."""
    session = read_session("\n".join(_from_first_import(text.split("\n"))))
    lines = session.code.split("\n")
    while lines:
        try:
            tree = parse("\n".join(lines))
        except SyntaxError as error:
            del lines[min(error.lineno or 1, len(lines)) - 1 :]
            continue
        ends = [node.end_lineno or 0 for node in tree.body if not is_remark(node)]
        if not session.interactive:
            del lines[max(ends, default=0) :]
        return read_script("\n".join(lines), (position,), interactive=session.interactive)
    return None


def _from_first_import(lines: list[str]) -> list[str]:
    """Up to the first line that is indented less."""
    found: list[str] = []
    indent = 0
    for line in lines:
        if found:
            if line[:indent].strip() or len(found) == _MAX_LINES:
                break
            found.append(line)
        elif IMPORT.match(line) or PROMPT.match(line):
            indent = len(line) - len(line.lstrip())
            found.append(line)
    return found


def _with_definitions(piece: Script, earlier: Sequence[Script]) -> Script:
    """A block may stand on earlier ones, which define a model or hold the imports."""
    for other in reversed(earlier):
        if piece.undefined & other.defined or (piece.undefined and "*" in other.defined):
            piece = joined(other, piece)
    return piece


def _writer_for(reader: Script, earlier: Sequence[Script]) -> Script | None:
    if reader.writes_files:
        return None
    for script in reversed(earlier):
        shares_a_file = set(script.file_names) & set(reader.file_names)
        if shares_a_file and script.writes_files and script.blocks[0] not in reader.blocks:
            return script
    return None


def _continues(longer: Script, script: Script) -> bool:
    """A script that ends in an assignment or a definition was leading up to the next block."""
    if longer.writer is script:
        return True
    leads = isinstance(script.tree.body[-1], ast.Assign | ast.FunctionDef | ast.ClassDef)
    return leads and set(script.blocks) < set(longer.blocks) and not longer.undefined


def _is_control(script: Script, scripts: Sequence[Script], blocks: Sequence[Block]) -> bool:
    """Whether the reporter shows it as one that works, as in "This works: … But this: …"."""
    if introduces_health(blocks[script.blocks[-1]].caption):
        return True
    for following in blocks[script.blocks[-1] + 1 :][:1]:
        praised = None if following.fenced else praises(following.text)
        if praised is not None:
            return praised
    for other in scripts:
        if other.blocks[-1] > script.blocks[-1]:
            caption = blocks[other.blocks[-1]].caption
            return bool(CONTRAST.match(caption)) and not introduces_health(caption)
    return False
