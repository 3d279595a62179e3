"""Scripts about sympy are typed into its own shell, which has imported all of it."""

import re
from dataclasses import replace

from compatrix.answers.repro.code import Script
from compatrix.answers.repro.completing import prefixed

#: A script that uses one of these without importing it is about sympy.
_OF_SYMPY = re.compile(
    r"S|oo|Symbol|symbols|Dummy|sympify|parse_expr|Rational|Integer|Float|Function|Lambda|Eq|Ne"
    r"|(Immutable|Sparse|Block)?Matrix(Symbol)?|Poly|Piecewise|Integral|Derivative|Sum|Product"
    r"|Limit|Interval|FiniteSet|ImageSet|Abs|Max|Min|Mod|Pow|Mul|Add|integrate|lambdify|latex"
    r"|limit|series|residue|summation|factor(_list|int)?|expand(_\w+)?|apart|cancel|together"
    r"|refine|ask|(real_|n)?roots|diophantine|minpoly|groebner|hyperexpand|\w+_transform"
    r"|(n|trig|pow|rad|rat|comb|gamma)?simp(lify)?|(d|n|r|lin|nonlin)?solve(set)?"
)
_METHOD = re.compile(r"\b(evalf|subs|doit|series|rewrite|as_leading_term)$")
#: What that shell defines.
_DEFINED = {
    **dict.fromkeys("kmn", "Symbol('{}', integer=True)"),
    **dict.fromkeys("fgh", "Function('{}')"),
}
#: Any other letter that is not defined is taken for a symbol. The capitals left out are sympy's.
_LETTER = re.compile(
    r"[a-zABCDFGHJKLMPRTUVWXYZ](_?\d+)?"
    r"|alpha|delta|epsilon|eta|theta|kappa|lamda|mu|nu|xi|rho|sigma|tau|phi|psi|omega"
)
_ALIASES = ("sp", "sym", "smp", "sy")


def with_sympy(script: Script, *, is_named: bool) -> Script:
    """Start it as `isympy` would. `is_named` says that the report speaks of sympy."""
    stars = re.findall(r"from ([\w.]+) import \*", script.source)
    if any(star.partition(".")[0] != "sympy" for star in stars):
        return script
    aliases = [name for name in _ALIASES if name in script.unbound]
    if aliases and is_named:
        script = prefixed(script, [f"import sympy as {name}" for name in aliases])
    lines = []
    if "sympy" not in stars and _needs_sympy(script, is_named=is_named):
        lines.append("from sympy import *")
    letters = sorted(filter(_LETTER.fullmatch, script.unbound))
    # var() and sympy.abc define names that cannot be seen from here.
    defines_letters = "var" in script.calls or "sympy.abc" in stars
    if letters and (lines or stars or "sympy" in script.modules) and not defines_letters:
        lines = ["from sympy import *"]
        lines += [f"{name} = {_definition(name, script)}" for name in letters]
        script = replace(script, assumed=tuple(letters))
    return prefixed(script, lines)


def _needs_sympy(script: Script, *, is_named: bool) -> bool:
    if not set(script.modules) <= {"sympy", "numpy", "mpmath", "matplotlib"}:
        return False
    is_about_sympy = "sympy" in script.modules or (is_named and not script.modules)
    if is_about_sympy and script.unbound.intersection(script.calls):
        return True
    if script.unbound and any(map(_METHOD.search, script.calls)):
        return True
    used = script.unbound.intersection([*script.calls, "oo"])
    return any(map(_OF_SYMPY.fullmatch, used))


def _definition(name: str, script: Script) -> str:
    if name in script.calls:
        return f"Function('{name}')"
    return _DEFINED.get(name, "Symbol('{}')").format(name)
