"""A cell: one value for every axis."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Iterable

from compatrix.model.axes import ENV_AXIS, FIXED, VARIANT, is_package
from compatrix.system.hashing import digest

_MAX_ID = 180
_MAX_NAMED = 4
_UNSAFE = re.compile(r"[^A-Za-z0-9._+-]")


@dataclass(frozen=True)
class Cell:
    """One combination of versions, and so one environment to test."""

    id: str
    axes: Mapping[str, str] = field(compare=False)

    @classmethod
    def of(cls, axes: Mapping[str, str]) -> Cell:
        """The id depends on this cell's values alone, and not on their order."""
        rest = sorted(item for item in axes.items() if item[0] not in FIXED)
        start = "{source}_{platform}_py{python}_cuda-{cuda}".format_map(axes)
        name = start + "".join([f"_{axis}-{value}" for axis, value in rest])
        if ENV_AXIS in axes and len(rest) > _MAX_NAMED:
            # An environment has too many packages to name, and any of them may be varied.
            name = f"{start}_{ENV_AXIS}-{axes[ENV_AXIS]}_{digest(name)[:10]}"
        if len(name) > _MAX_ID or _UNSAFE.search(name):
            name = f"{_UNSAFE.sub('-', name)[: _MAX_ID - 11]}_{digest(name)[:10]}"
        return cls(name, {**{axis: axes[axis] for axis in FIXED}, **axes})

    def with_axes(self, values: Mapping[str, str]) -> Cell:
        return Cell.of({**self.axes, **values})

    def moves(self, name: str) -> bool:
        """Whether an axis chooses this package's release, and not the solver."""
        return self.pins.get(name, "auto") != "auto"

    @functools.cached_property
    def pins(self) -> dict[str, str]:
        """The package axes."""
        return {axis: value for axis, value in self.axes.items() if is_package(axis)}

    @property
    def variants(self) -> dict[str, str]:
        variants = {}
        for axis, value in self.axes.items():
            if axis.startswith(VARIANT):
                variants[axis.removeprefix(VARIANT)] = value
        return variants


def torch_of(cell: Cell) -> tuple[str | None, ...]:
    return tuple(cell.axes.get(name) for name in (*FIXED, "torch"))


def by_torch(cells: Iterable[Cell]) -> list[list[Cell]]:
    """Cells that share a torch, which is most of their download, side by side."""
    groups: dict[tuple[str | None, ...], list[Cell]] = {}
    for cell in cells:
        groups.setdefault(torch_of(cell), []).append(cell)
    return list(groups.values())


def axis_names(cells: Iterable[Cell]) -> list[str]:
    """Those that any of these cells has, sorted."""
    names: set[str] = set()
    for cell in cells:
        names.update(cell.axes)
    return sorted(names)
