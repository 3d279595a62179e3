"""Adding to a script what its author took for granted. No step is moved."""

import ast
import re
import sys
from dataclasses import replace

from compatrix.answers.repro.code import Script, read_script
from compatrix.model.names import WELL_KNOWN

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
}
#: Those left out may as well have come from numpy, scipy or `from datetime import`.
_MODULES = {*WELL_KNOWN, *sys.stdlib_module_names} - {"array", "signal", "random", "datetime"}
#: A script that uses one of these without importing it is about sympy.
_OF_SYMPY = ("S", "oo", "Symbol", "symbols", "Matrix", "integrate", "limit", "simplify", "solve")
#: A letter that is not defined is taken for a symbol. The capitals left out are sympy's.
_LETTER = re.compile(r"[a-zABCDFGHJKLMPRTUVWXYZ](_?\d+)?|alpha|theta|mu|sigma|tau|phi|omega")


def completed(script: Script, report: str) -> Script:
    lines = []
    for name in sorted(script.unbound):
        if name in _CUSTOMARY:
            lines.append(_CUSTOMARY[name])
        elif name in _MODULES and re.search(rf"\b{name}\.\w", script.source):
            lines.append(f"import {name}")
    return _with_sympy(_rewritten(script, [*lines, script.source]), report)


def _with_sympy(script: Script, report: str) -> Script:
    """Scripts about sympy are typed into `isympy`, which has imported all of it."""
    if not set(script.modules) <= {"sympy", "numpy", "mpmath", "matplotlib"}:
        return script
    named = [name for name in WELL_KNOWN if name in report.lower()]
    # A report to sympy may name no package at all, and `isympy` has defined x.
    is_implied = "sympy" in named or (not named and script.interactive and "x" in script.unbound)
    is_named = "sympy" in script.modules or (is_implied and not script.modules)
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


def with_echo(script: Script) -> Script:
    """Show each top-level expression, as the prompt or notebook that it was typed into did."""
    statements: list[ast.stmt] = []
    for node in script.tree.body:
        statements += node.body if isinstance(node, ast.Try) else [node]
    shown = list(filter(has_value, statements))
    if not shown:
        return script
    # ast counts columns in bytes.
    lines = bytearray(script.source.encode()).split(b"\n")
    for node in reversed(shown):
        opening, closing = b"sys.displayhook(", b")"
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Tuple):
            opening, closing = b"sys.displayhook((", b"))"
        start, end = node.col_offset, node.end_col_offset
        lines[(node.end_lineno or 0) - 1][end:end] = closing
        lines[node.lineno - 1][start:start] = opening
    return _rewritten(script, ["import sys", b"\n".join(lines).decode()])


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
