"""Adding to a script what its author took for granted. No step is taken out or reordered."""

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
    "display": "display = print",
    "mpmath": "import mpmath",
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
_OF_SCIPY = (
    *("integrate", "interpolate", "linalg", "ndimage", "optimize"),
    *("signal", "sparse", "spatial", "special", "stats"),
)
#: Where a name that is not imported comes from, unless the report says otherwise.
_HOMES = {
    r"(csr|csc|coo|lil|dok|dia|bsr)_(array|matrix)": "scipy.sparse",
    r"make_(node|graph|model|tensor|tensor_value_info|opsetid)": "onnx.helper",
    r"helper|checker|shape_inference": "onnx",
    r"InferenceSession|SessionOptions": "onnxruntime",
    r"ReferenceEvaluator": "onnx.reference",
    r"assert_(allclose|equal|array_equal|almost_equal)": "numpy.testing",
    r"array|arange|linspace": "numpy",
    r"Decimal": "decimal",
    r"Fraction": "fractions",
    r"(String|Bytes)IO": "io",
}
#: What numpy has removed, and the name that has always meant the same.
_ALIASES = {
    **{name: name for name in ("int", "float", "complex", "object", "str")},
    **dict.fromkeys(("NaN", "NAN"), "{}.nan"),
    **dict.fromkeys(("Inf", "Infinity", "infty", "PINF"), "{}.inf"),
    "float_": "{}.float64",
    "complex_": "{}.complex128",
    "string_": "{}.bytes_",
    "unicode_": "{}.str_",
    "product": "{}.prod",
    "alltrue": "{}.all",
}
_ALIAS = re.compile(rf"(?<![\w.])(np|numpy)\.({'|'.join(_ALIASES)})\b")


def with_imports(script: Script, report: str) -> Script:
    lines = [line for name, line in _CUSTOMARY.items() if name in script.unbound]
    for name in _OF_SCIPY:
        # Before 1.9, `import scipy` did not load these.
        is_used = any(call.startswith(f"scipy.{name}.") for call in script.calls)
        if is_used and f"import scipy.{name}" not in script.source:
            lines.append(f"import scipy.{name}")
    for name in sorted(script.undefined - _CUSTOMARY.keys()):
        if name in _STANDARD and f"{name}." in script.source:
            lines.append(f"import {name}")
        elif name in _OF_SCIPY and any(call.startswith(f"{name}.") for call in script.calls):
            lines.append(f"from scipy import {name}")
        elif home := _home_of(name, script, report):
            lines.append(f"from {home} import {name}")
    if "sp" in script.undefined and "scipy" in report.lower() and "sympy" not in report.lower():
        used = [name for name in _OF_SCIPY if f"sp.{name}." in script.source]
        lines += ["import scipy as sp", *(f"import scipy.{name}" for name in used)]
    return prefixed(script, lines)


def with_current_names(script: Script, report: str) -> Script:
    """Spell out numpy's old aliases, on which today's stack would stop before it got to the bug."""
    if re.search(r"(?i)deprecat|removed|has no attribute|alias", report):
        return script
    return rewritten(script, _ALIAS.sub(lambda old: _ALIASES[old[2]].format(old[1]), script.source))


def _home_of(name: str, script: Script, report: str) -> str | None:
    """The module of a function or a class, as in the report's "scipy.stats.norm is wrong"."""
    if len(name) < 3 or not any(call.partition(".")[0] == name for call in script.calls):
        return None
    named = re.search(rf"(?<![\w./])((?:scipy|onnx|onnxruntime)(?:\.[a-z_]+)*)\.{name}\b", report)
    if named:
        return named[1]
    part = re.search(rf"(?<![\w./])({'|'.join(_OF_SCIPY)})(?:\.|: `?){name}\b", report)
    if part and "scipy" in report.lower():
        return f"scipy.{part[1]}"
    for pattern, home in _HOMES.items():
        if re.fullmatch(pattern, name):
            return home
    return None


def prefixed(script: Script, lines: list[str]) -> Script:
    if not lines or "__future__" in script.source:
        return script
    return rewritten(script, "\n".join([*lines, script.source]))


def with_calls(script: Script) -> Script:
    """Call the tests, or the main(), that it defines and leaves for someone else to call."""
    lines = []
    for function in script.uncalled:
        is_entry = function.name.startswith(("test", "main", "repro"))
        if is_entry and not function.args.args and not function.decorator_list:
            lines.append(f"{function.name}()")
    if not lines or ".main(" in script.source or "run_tests" in script.source:
        return script
    return rewritten(script, "\n".join([script.source, "", "", *lines]))


def rewritten(script: Script, source: str) -> Script:
    try:
        return replace(script, source=source, tree=parse(source))
    except SyntaxError:
        return script
