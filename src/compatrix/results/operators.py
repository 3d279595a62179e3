"""Which operator, and which element type, an item of an operator suite tests."""

import functools
import re
from collections.abc import Mapping
from importlib import resources
from typing import Any

from compatrix.model.keys import case_of, item_of

ONNX_OPERATORS, SIGNATURES, PATTERNS = "onnx_operators", "onnx_signatures", "onnx_patterns"
_ARCHITECTURES = "_architectures"
#: The items of `onnx_signatures` that are about a model's header, and no operator.
_DECLARATIONS = ("ir", "opset")
_DTYPE = re.compile(
    r"(?<![a-z0-9])(b?float\d+(?:e\d+m\d+[a-z]*)?|u?int\d+|complex\d+|bool|string)(?![a-z0-9])"
)
#: Where ONNX's tests spell an operator otherwise than its schema does.
_ONNX_SPELLINGS = {
    "batchnorm": "BatchNormalization",
    "constantpad": "Pad",
    "greaterequal": "GreaterOrEqual",
    "instancenorm": "InstanceNormalization",
    "l1normalization": "LpNormalization",
    "l2normalization": "LpNormalization",
    "lessequal": "LessOrEqual",
    "mvn": "MeanVarianceNormalization",
    "nllloss": "NegativeLogLikelihoodLoss",
    "sce": "SoftmaxCrossEntropyLoss",
    "strnormalizer": "StringNormalizer",
    "tril": "Trilu",
    "triu": "Trilu",
}
#: What ONNX's tests put before the operator's name.
_ONNX_PREFIX = re.compile(
    r"test_(?:(?:ai_onnx_ml|basic|edge|negative(?=_pad)|nesterov|reflect|simple|training|wrap)_)?"
)


def is_suite(case: str) -> bool:
    return case.endswith("_operators") or case == SIGNATURES


def operator_of(case: str | None) -> str | None:
    """An item is named `OPERATOR/SAMPLE`, or after one of ONNX's own tests, as `test_add_bcast`.

    An architecture counts as an operator, with its library's name, as two libraries share many.
    """
    if case_of(case).endswith(_ARCHITECTURES) and item_of(case):
        return f"{item_of(case)} ({case_of(case).removesuffix(_ARCHITECTURES)})"
    if not is_suite(case_of(case)):
        return None
    name = item_of(case).partition("/")[0]
    if case_of(case) == SIGNATURES and name in _DECLARATIONS:
        return None
    if name.startswith("test_"):
        return _onnx_operator(name)
    return name or None


def types_of(case: str | None, options: Mapping[str, Any]) -> tuple[str, ...]:
    """Those that the item's name or its options say. A cast has two."""
    if not is_suite(case_of(case)):
        return ()
    if "dtype" in options:
        return (str(options["dtype"]),)
    # torch has operators named `bool` and `bfloat16`, so only the sample's name is read.
    sample = item_of(case).split("/", 1)[-1]
    if case_of(case) != SIGNATURES:
        # After its type come its arguments, which may name other types.
        sample = sample.partition("/")[0]
    return tuple(_DTYPE.findall(sample.lower()))


def chain_of(case: str | None) -> tuple[str, ...]:
    """The element type and then the operators of an item of `onnx_patterns`; else nothing."""
    if case_of(case) != PATTERNS:
        return ()
    dtype, _, rest = item_of(case).partition("/")
    links = rest.partition("/")[2]
    names = re.findall(r"[A-Za-z]+", re.sub(r"\(.*?\)", "", links))
    return dtype, *(_ONNX_SPELLINGS.get(name.lower(), name) for name in names)


@functools.lru_cache(maxsize=2**13)
def _onnx_operator(test: str) -> str:
    """The longest operator's name with which the test's starts; failing that, the test's own."""
    words = _ONNX_PREFIX.sub("", test, count=1).lower().split("_")
    names = _onnx_names()
    for count in range(len(words), 0, -1):
        start = "".join(words[:count])
        # As in `test_and2d` and `test_loop11`.
        operator = names.get(start) or names.get(re.sub(r"\d+d?$", "", start))
        if operator:
            # Such a test runs the function's body in place of the operator.
            return f"{operator} (expanded)" if "expanded" in words else operator
    return test


@functools.cache
def _onnx_names() -> dict[str, str]:
    """The operators of onnx 1.24, by their names in lower case."""
    text = (resources.files(__package__) / "onnx-operators.txt").read_text(encoding="utf-8")
    return {name.lower(): name for name in text.split()} | _ONNX_SPELLINGS
