"""2.5.1+cu121 is how torch prints its version, but PyPI has no such release."""

import re
from collections.abc import Mapping
from dataclasses import replace

from compatrix.model.axes import is_package
from compatrix.model.cell import Cell
from compatrix.model.environment import Environment
from compatrix.model.matrix import Matrix

_LABELLED = re.compile(r"^([^@;]*\d)\+(?:cpu|cu\d+)(?![\w.])")


def without_labels(matrix: Matrix) -> Matrix:
    """PyTorch's labels stay where an index is named that could have them, or a file pins them."""
    if matrix.indexes or matrix.environment != Environment():
        return matrix
    notes: list[str] = []

    def plain(text: str, name: str = "") -> str:
        if _LABELLED.match(text):
            notes.append(
                f"{name} {text}: the label is dropped; the cuda axis picks a build".strip()
            )
        return _LABELLED.sub(r"\1", text)

    def plain_pins(values: Mapping[str, str]) -> dict[str, str]:
        pins = dict(values)
        for name in filter(is_package, values):
            pins[name] = plain(values[name], name)
        return pins

    axes = dict(matrix.axes)
    for name in filter(is_package, axes):
        values = []
        for value in axes[name].values:
            values.append(plain(value, name) if isinstance(value, str) else value)
        axes[name] = replace(axes[name], values=tuple(values))
    makers = [Cell.of(plain_pins(maker.axes)) for maker in matrix.makers]
    cases = [replace(case, needs=tuple(map(plain, case.needs))) for case in matrix.cases]
    return replace(
        matrix,
        axes=axes,
        include=tuple(map(plain_pins, matrix.include)),
        makers=tuple(dict.fromkeys(makers)),
        baseline=plain_pins(matrix.baseline),
        packages=tuple(map(plain, matrix.packages)),
        cases=tuple(cases),
        notes=(*matrix.notes, *dict.fromkeys(notes)),
    )
