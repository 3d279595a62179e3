"""Adding to a script what its author took for granted. Nothing is taken out or reordered."""

import ast
import re
from dataclasses import replace

from compatrix.answers.repro.code import Script, parse

#: The names that mean the same in every report.
_CUSTOMARY = {
    "np": "import numpy as np",
    "pd": "import pandas as pd",
    "ort": "import onnxruntime as ort",
    "nn": "from torch import nn",
    "plt": "import matplotlib.pyplot as plt",
    "TensorProto": "from onnx import TensorProto",
    "numpy_helper": "from onnx import numpy_helper",
    "numpy": "import numpy",
    "onnx": "import onnx",
    "onnxruntime": "import onnxruntime",
    "scipy": "import scipy",
    "sympy": "import sympy",
    "torch": "import torch",
}
#: Modules that a script uses as in `math.pi` or `stats.norm`.
_STANDARD = ("copy", "io", "itertools", "math", "os", "pickle", "sys", "time", "warnings")
_OF_SCIPY = ("interpolate", "ndimage", "optimize", "signal", "sparse", "special", "stats")
#: A script that calls one of these without importing it was typed into sympy's own shell.
_OF_SYMPY = re.compile(
    r"S|Symbol|symbols|sympify|Rational|Eq|Matrix|Poly|Piecewise|Integral|Sum|Limit|Interval"
    r"|integrate|lambdify|limit|series|summation|factor|(n|trig)?simplify|(d|n|lin|nonlin)?solve(set)?"
)
#: What that shell defines.
_SYMBOLS = {
    **dict.fromkeys("xyzt", "Symbol('{}')"),
    **dict.fromkeys("kmn", "Symbol('{}', integer=True)"),
    **dict.fromkeys("fgh", "Function('{}')"),
}


def with_sympy(script: Script) -> Script:
    """Start it as `isympy` would, with all of sympy and the usual letters."""
    lines = []
    stars = re.findall(r"from ([\w.]+) import \*", script.source)
    if any(star.partition(".")[0] != "sympy" for star in stars):
        return script
    if "sympy" not in stars:
        needs_sympy = any(map(_OF_SYMPY.fullmatch, script.unbound.intersection(script.calls)))
        if not needs_sympy or not set(script.modules) <= {"sympy", "numpy", "mpmath"}:
            return script
        lines.append("from sympy import *")
    letters = [name for name in _SYMBOLS if name in script.unbound]
    # var() defines names that cannot be seen from here.
    if letters and "var" not in script.calls:
        lines = ["from sympy import *"]
        lines += [f"{name} = {_SYMBOLS[name].format(name)}" for name in letters]
        script = replace(script, assumed=tuple(letters))
    return _prefixed(script, lines)


def with_imports(script: Script) -> Script:
    lines = [line for name, line in _CUSTOMARY.items() if name in script.unbound]
    for name in sorted(script.undefined):
        if name in _STANDARD and f"{name}." in script.source:
            lines.append(f"import {name}")
        elif name in _OF_SCIPY and f"{name}." in script.source:
            lines.append(f"from scipy import {name}")
    return _prefixed(script, lines)


def _prefixed(script: Script, lines: list[str]) -> Script:
    if not lines or "__future__" in script.source:
        return script
    return _rewritten(script, "\n".join([*lines, script.source]))


def with_calls(script: Script) -> Script:
    """Call the tests, or the main(), that it defines and leaves for someone else to call."""
    lines = []
    for function in script.uncalled:
        is_entry = function.name.startswith(("test", "main", "repro"))
        if is_entry and not function.args.args and not function.decorator_list:
            lines.append(f"{function.name}()")
    if not lines or ".main(" in script.source or "run_tests" in script.source:
        return script
    return _rewritten(script, "\n".join([script.source, "", "", *lines]))


def with_echo(script: Script) -> Script:
    """Show the value of each top-level expression, as Python's prompt and a notebook do."""
    # ast counts columns in bytes.
    lines = script.source.encode().split(b"\n")
    shown = [node for node in script.tree.body if _has_value(node)]
    if not shown or "__future__" in script.source:
        return script
    for node in reversed(shown):
        opening, closing = b"sys.displayhook(", b")"
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Tuple):
            opening, closing = opening + b"(", b"))"
        _insert(lines, node.end_lineno or 0, node.end_col_offset or 0, closing)
        _insert(lines, node.lineno, node.col_offset, opening)
    return _rewritten(script, "import sys\n" + b"\n".join(lines).decode())


def _has_value(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(ast.Call(ast.Name("print")) | ast.Constant()):
            return False
    return isinstance(node, ast.Expr)


def _insert(lines: list[bytes], number: int, column: int, text: bytes) -> None:
    line = lines[number - 1]
    lines[number - 1] = line[:column] + text + line[column:]


def _rewritten(script: Script, source: str) -> Script:
    try:
        return replace(script, source=source, tree=parse(source))
    except SyntaxError:
        return script
