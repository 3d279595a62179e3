"""2.5.1+cu121 is how torch prints its version, but PyPI has no such release."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from compatrix.model.axes import Axis, is_package
from compatrix.model.cell import Cell
from compatrix.model.environment import Environment
from compatrix.model.matrix import Matrix
from compatrix.model.selector import Selector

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

    def plain_axes(axes: Mapping[str, Axis]) -> dict[str, Axis]:
        found = dict(axes)
        for name in filter(is_package, axes):
            values = []
            for value in axes[name].values:
                values.append(plain(value, name) if isinstance(value, str) else value)
            found[name] = replace(axes[name], values=tuple(values))
        return found

    known = [replace(entry, when=_following(entry.when, matrix)) for entry in matrix.known]
    makers = [Cell.of(plain_pins(maker.axes)) for maker in matrix.makers]
    cases = [replace(case, needs=tuple(map(plain, case.needs))) for case in matrix.cases]
    return replace(
        matrix,
        axes=plain_axes(matrix.axes),
        made_with=plain_axes(matrix.made_with),
        exclude=tuple(_following(selector, matrix) for selector in matrix.exclude),
        known=tuple(known),
        include=tuple(map(plain_pins, matrix.include)),
        makers=tuple(dict.fromkeys(makers)),
        baseline=plain_pins(matrix.baseline),
        packages=tuple(map(plain, matrix.packages)),
        cases=tuple(cases),
        notes=(*matrix.notes, *dict.fromkeys(notes)),
    )


def _following(selector: Selector, matrix: Matrix) -> Selector:
    """It loses a label only along with the value that it names, and so matches no other build."""
    wanted = dict(selector.wanted)
    for name in filter(is_package, wanted):
        written = {cell[name] for cell in matrix.include if name in cell}
        if name in matrix.axes:
            written.update(map(str, matrix.axes[name].values))
        releases = Counter(_LABELLED.sub(r"\1", value) for value in written)
        for value in written:
            release = _LABELLED.sub(r"\1", value)
            if releases[release] == 1:
                whole = rf"(?<![\w.]){re.escape(value)}(?![\w.])"
                wanted[name] = tuple(re.sub(whole, release, one) for one in wanted[name])
    return replace(selector, wanted=wanted)
