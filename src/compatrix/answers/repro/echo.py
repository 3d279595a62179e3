"""Making a script show its values, as the prompt or the notebook that it was typed into did."""

import ast
import re

from compatrix.answers.repro.code import Script
from compatrix.answers.repro.completing import rewritten

#: The characters with which `isympy` draws a formula.
_DRAWN = re.compile(r"[─⋅√⎡⎛⎧⌠∞∅ⅈℯπ]")


def is_silent(script: Script) -> bool:
    """Whether it ends in a result that it does not show."""
    if script.judges_itself:
        return False
    prints = any(call.endswith(("print", "display")) for call in script.calls)
    return not prints or _has_value(script.tree.body[-1])


def with_echo(script: Script, pasted: str = "") -> Script:
    """Show each top-level expression, in the way that the `pasted` output has it."""
    if "__future__" in script.source:
        return script
    # ast counts columns in bytes.
    lines = script.source.encode().split(b"\n")
    shown = _expressions(script)
    for node in reversed(shown):
        opening, closing = b"print(" if _is_a_query(node) else b"sys.displayhook(", b")"
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Tuple):
            opening, closing = opening + b"(", b"))"
        _insert(lines, node.end_lineno or 0, node.end_col_offset or 0, closing)
        _insert(lines, node.lineno, node.col_offset, opening)
    source = b"\n".join(lines).decode()

    result = _last_result(script)
    if result:
        source += f"\nsys.displayhook({result})"
    elif not shown:
        return script
    if "sympy" in script.modules and _DRAWN.search(pasted):
        source = f"import sympy\nsympy.init_printing(use_unicode=True, wrap_line=False)\n{source}"
    return rewritten(script, f"import sys\n{source}")


def _expressions(script: Script) -> list[ast.stmt]:
    statements = []
    for node in script.tree.body:
        statements += node.body if isinstance(node, ast.Try) else [node]
    return list(filter(_has_value, statements))


def _has_value(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Call(ast.Name("print")) | ast.Constant()):
            return False
        case ast.Expr(value) if ast.unparse(value).startswith(("plt.", "ax.", "plot(")):
            return False
    return isinstance(node, ast.Expr)


def _is_a_query(node: ast.stmt) -> bool:
    """sympy answers these with True, False or None, and a prompt would not show the None."""
    match node:
        case ast.Expr(ast.Attribute(attr=name)):
            return name.startswith("is_")
        case ast.Expr(ast.Call(ast.Name(name) | ast.Attribute(attr=name))):
            return name in ("ask", "equals", "is_constant", "is_subset")
    return False


def _last_result(script: Script) -> str | None:
    """The name that its last statement assigns, if it would otherwise show nothing."""
    if "print" in script.calls or any(map(_has_value, script.tree.body)):
        return None
    match script.tree.body[-1]:
        case ast.Assign([ast.Name(name)]):
            return name
    return None


def _insert(lines: list[bytes], number: int, column: int, text: bytes) -> None:
    line = lines[number - 1]
    lines[number - 1] = line[:column] + text + line[column:]
