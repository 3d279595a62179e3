# /// script
# dependencies = ["sympy"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "packaging"]
# link = "https://github.com/sympy/sympy/issues/26273"
# ///
"""sympy, which torch's compiler imports, loads with the mpmath that its pins allow.

sympy 1.12 set no upper bound on mpmath and reads `mpmath.rational`, which mpmath 1.4.0a0 lacks.
"""

import sympy

assert float(sympy.Rational(1, 4).evalf()) == 0.25
