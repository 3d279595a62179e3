"""Finding a report's script. Nothing here runs it."""

import ast
import builtins
import re
import sys
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from compatrix.answers.repro.blocks import Block

_LANGUAGES = ("", "python", "python3", "py", "py3", "pycon", "ipython", "text", "console", "sh")
_IMPORT = re.compile(r"\s*(>>> |In \[\d+\]: )?(import \w|from [\w.]+ import )")
_PROMPT = re.compile(r"\s*(>>>|\.\.\.:?|In \[\d+\]:)( |$)")
_HEADER = re.compile(r"(?m)^# /// script\n(#.*\n)+?# ///\n")
_INLINE = re.compile(r"`((?:import|from) [^`\n]+)`")
_MAX_LINES = 3000
_PRESENT = {*dir(builtins), "__file__"}


@dataclass(frozen=True)
class Script:
    source: str
    tree: ast.Module
    #: The positions of the blocks that it was made from.
    blocks: tuple[int, ...]

    @property
    def modules(self) -> list[str]:
        """The third-party modules that it imports."""
        found = []
        for node in ast.walk(self.tree):
            if isinstance(node, ast.Import):
                found += [alias.name for alias in node.names]
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                found.append(node.module)
        tops = dict.fromkeys(name.partition(".")[0] for name in found)
        return [name for name in tops if name not in sys.stdlib_module_names]

    @property
    def defined(self) -> set[str]:
        names = set()
        for node in ast.walk(self.tree):
            if isinstance(node, ast.alias):
                names.add(node.asname or node.name.partition(".")[0])
            elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
                names.add(node.id)
            elif isinstance(name := getattr(node, "name", getattr(node, "arg", None)), str):
                names |= set() if isinstance(node, ast.keyword) else {name}
        return names

    @property
    def undefined(self) -> set[str]:
        used = {node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name)}
        return set() if "*" in (defined := self.defined) else used - defined - _PRESENT

    @property
    def acts(self) -> bool:
        """Whether it does more than import and define."""
        quiet = ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef
        steps = [node for node in self.tree.body if not isinstance(node, quiet)]
        return any(isinstance(n, ast.Call | ast.Assert) for s in steps for n in ast.walk(s))

    @property
    def judges_itself(self) -> bool:
        """Whether a wrong value would make it exit with another status."""
        match self.tree.body[-1]:
            case ast.Expr(ast.Call(ast.Name("print"), values)) if not all(
                isinstance(value, ast.Constant) for value in values
            ):
                # It ends by showing a value, so its assertions may only have checked the set-up.
                return False
        calls = (ast.unparse(n.func) for n in ast.walk(self.tree) if isinstance(n, ast.Call))
        return any(re.search(r"assert|\bexit$", call) for call in calls) or any(
            isinstance(node, ast.Assert | ast.Raise) for node in ast.walk(self.tree)
        )

    @property
    def inverted_status(self) -> int | None:
        """The healthy exit status of a script that exits 0 on catching the bug."""
        handlers = [node for node in ast.walk(self.tree) if isinstance(node, ast.ExceptHandler)]
        caught = [status for handler in handlers for status in _exits(handler)]
        others = set(_exits(self.tree)) - set(caught)
        return others.pop() if 0 in caught and len(others) == 1 else None


def _exits(tree: ast.AST) -> Iterator[int]:
    for node in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        if match := re.fullmatch(r"(?:sys\.exit|exit|SystemExit)\((\d{1,2})\)", ast.unparse(node)):
            yield int(match[1])


def find_scripts(blocks: Sequence[Block]) -> list[Script]:
    """Every script of the report, those that need nothing else first."""
    pieces = [
        piece
        for position, block in enumerate(blocks)
        if block.fenced and block.language in _LANGUAGES
        if (piece := _parsed(_code(block.text), (position,)))
    ]
    if not any(_IMPORT.match(line) for piece in pieces for line in piece.source.split("\n")):
        pieces = [p for n, block in enumerate(blocks) if (p := _embedded(block.text, n))]
    if not pieces:
        pieces = [
            piece
            for position, block in enumerate(blocks)
            if not block.fenced
            for span in _INLINE.findall(block.text)
            if (piece := _parsed(span, (position,)))
        ]
    whole: list[Script] = []
    for at, piece in enumerate(pieces):
        # A later block may stand on earlier ones, which define a model or hold the imports.
        for earlier in reversed(pieces[:at]):
            if piece.undefined & earlier.defined:
                blocks_of = (*earlier.blocks, *piece.blocks)
                piece = _parsed(f"{earlier.source}\n\n{piece.source}", blocks_of) or piece
        if piece.modules:
            whole.append(piece)
    unfinished = [s for s in whole if any(_continues(other, s) for other in whole)]
    return sorted(whole, key=lambda s: (bool(s.undefined), s in unfinished or not s.acts))


def is_code(block: Block) -> bool:
    return _parsed(_code(block.text), ()) is not None


def _continues(longer: Script, script: Script) -> bool:
    """A script that ends in an assignment or a definition was leading up to the next block."""
    leads = isinstance(script.tree.body[-1], ast.Assign | ast.FunctionDef | ast.ClassDef)
    return leads and set(script.blocks) < set(longer.blocks) and not longer.undefined


def _code(text: str) -> str:
    """Without prompts and their output, notebook commands, and a header of its own."""
    lines = _HEADER.sub("", text + "\n").split("\n")
    first = next(filter(_IMPORT.match, lines), lines[0])
    if _PROMPT.match(first):
        lines = [line[match.end() :] for line in lines if (match := _PROMPT.match(line))]
    kept = [line for line in lines if not re.match(r"(!|%%?[a-z]|\$ |pip3? install )", line)]
    return textwrap.dedent("\n".join(kept)).strip("\n")


def _parsed(source: str, blocks: tuple[int, ...]) -> Script | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    # `numpy==1.26` and `AssertionError: wrong` are valid Python too.
    code = any(not _is_remark(node) for node in tree.body)
    return Script(source, tree, blocks) if code else None


def _is_remark(node: ast.stmt) -> bool:
    if isinstance(node, ast.Expr):
        return not isinstance(node.value, ast.Call)
    return isinstance(node, ast.AnnAssign) and node.value is None


def _embedded(text: str, position: int) -> Script | None:
    """In plain text: from the first import, as many lines as are valid Python."""
    lines = text.split("\n")
    start = next((n for n, line in enumerate(lines) if _IMPORT.match(line)), len(lines))
    lines = lines[start : start + _MAX_LINES]
    if lines and (indent := len(lines[0]) - len(lines[0].lstrip())):
        ends = (n for n, line in enumerate(lines) if line[:indent].strip())
        lines = lines[: next(ends, len(lines))]
    while lines:
        source = _code("\n".join(lines))
        try:
            with warnings.catch_warnings(action="ignore"):
                body = ast.parse(source).body
        except SyntaxError as error:
            lines = source.split("\n")[: min(error.lineno or 1, source.count("\n") + 1) - 1]
            continue
        except (ValueError, RecursionError, MemoryError):
            return None
        ends = (node.end_lineno or 0 for node in body if not _is_remark(node))
        return _parsed("\n".join(source.split("\n")[: max(ends, default=0)]), (position,))
    return None
