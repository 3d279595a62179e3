"""2.5.1+cu121 is how torch prints its version, but PyPI has no such release."""

import re
from dataclasses import replace

from compatrix.model.axes import is_package
from compatrix.model.environment import Environment
from compatrix.model.matrix import Matrix

_LABELLED = re.compile(r"^([^@;]*\d)\+(?:cpu|cu\d+)(?![\w.])")


def without_labels(matrix: Matrix) -> Matrix:
    """PyTorch's labels stay where an index is named that could have them, or a file pins them."""
    if matrix.indexes or matrix.environment != Environment():
        return matrix
    dropped: dict[str, None] = {}

    def plain(text: str, name: str = "") -> str:
        if _LABELLED.match(text):
            dropped[f"{name} {text}".strip()] = None
        return _LABELLED.sub(r"\1", text)

    axes = dict(matrix.axes)
    for name in filter(is_package, axes):
        values = (plain(v, name) if isinstance(v, str) else v for v in axes[name].values)
        axes[name] = replace(axes[name], values=tuple(values))
    makers = []
    for maker in matrix.makers:
        pins = {name: plain(value, name) for name, value in maker.pins.items()}
        makers.append(maker.with_axes(pins))
    include = tuple(
        {name: plain(value, name) if is_package(name) else value for name, value in cell.items()}
        for cell in matrix.include
    )
    packages = tuple(map(plain, matrix.packages))
    cases = tuple(replace(case, needs=tuple(map(plain, case.needs))) for case in matrix.cases)
    notes = (f"{text}: the label is dropped; the cuda axis picks a build" for text in dropped)
    return replace(
        matrix,
        axes=axes,
        include=include,
        makers=tuple(dict.fromkeys(makers)),
        packages=packages,
        cases=cases,
        notes=(*matrix.notes, *notes),
    )
