"""The value of a printed formula, which tells `1/sqrt(E)` from another answer than `exp(-1/2)`.

The text is a stranger's, so it is walked as a tree and never given to `eval`.
"""

import ast
import cmath
import math
import operator
import zlib
from collections.abc import Callable

from compatrix.answers.repro.code import parse

_CONSTANTS: dict[str, complex] = {
    **dict.fromkeys(("pi", "π"), math.pi),
    **dict.fromkeys(("E", "e"), math.e),
    **dict.fromkeys(("oo", "inf"), math.inf),
    "I": 1j,
}
_FUNCTIONS: dict[str, Callable[..., complex]] = {
    **{name: getattr(cmath, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tan")},
    **{name: getattr(cmath, name) for name in ("asin", "acos", "atan", "sinh", "cosh", "tanh")},
    **dict.fromkeys(("Abs", "abs"), abs),
    "ln": cmath.log,
    "Rational": operator.truediv,
}
_OPERATORS: dict[type[ast.operator], Callable[[complex, complex], complex]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: operator.pow,
}


def value_of(text: str, point: int = 0) -> complex | None:
    """With each letter given a value that depends on `point`. None if it is no formula."""
    try:
        match parse(text.strip().replace("^", "**")[:2000]).body:
            case [ast.Expr(node)]:
                value = _value(node, point)
                return None if cmath.isnan(value) else value
    except (SyntaxError, ValueError, TypeError, ArithmeticError, RecursionError):
        pass
    return None


def is_constant(text: str) -> bool:
    value = value_of(text)
    return value is not None and value == value_of(text, 1)


def are_equal(first: str, second: str, tolerance: float = 1e-14) -> bool | None:
    """None unless both are formulas."""
    for point in (0, 1):
        one, other = value_of(first, point), value_of(second, point)
        if one is None or other is None:
            return None
        if not cmath.isclose(one, other, rel_tol=tolerance):
            return False
    return True


def _value(node: ast.expr, point: int) -> complex:
    match node:
        case ast.Constant(int() | float() | complex() as number) if not isinstance(number, bool):
            return complex(number)
        case ast.Name(name) if name in _CONSTANTS:
            return _CONSTANTS[name]
        case ast.Name(name) if len(name.rstrip("_0123456789")) == 1:
            return 0.5 + zlib.crc32(f"{point}{name}".encode()) / 2**32
        case ast.UnaryOp(ast.USub(), operand):
            # Negating would leave -0j, which is on the other side of sqrt's branch cut.
            return 0 - _value(operand, point)
        case ast.BinOp(left, kind, right) if type(kind) in _OPERATORS:
            return _OPERATORS[type(kind)](_value(left, point), _value(right, point))
        case ast.Call(ast.Name(name), arguments) if name in _FUNCTIONS:
            return _FUNCTIONS[name](*(_value(argument, point) for argument in arguments))
    raise ValueError("not a formula")
