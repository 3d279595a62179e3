# /// script
# dependencies = ["sympy"]
# [tool.compatrix]
# self-contained = true
# tags = ["regression", "dynamic"]
# link = "https://github.com/sympy/sympy/issues/28744"
# ///
"""A remainder of a multiple of a remainder keeps its value when sympy simplifies it.

Tiled index arithmetic has this form. sympy 1.13 began to square the inner remainder.
"""

import sympy

index = sympy.Symbol("index", integer=True, nonnegative=True)
offset = sympy.Mod(4 * sympy.Mod(index, 5), 24)
got = [offset.subs(index, value) for value in range(10)]
assert got == [4 * (value % 5) % 24 for value in range(10)], f"simplified to {offset}"
