"""A selector: for some axes, a value, a list or a specifier."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

from compatrix.model import axes


@dataclass(frozen=True)
class Selector:
    """Matches when every axis that it names has one of the wanted values."""

    wanted: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    where: str = field(default="", compare=False)

    def matches(self, values: Mapping[str, str], locked: Mapping[str, str] | None = None) -> bool:
        """`locked` holds solved versions, which see through `auto`, `latest` and minors."""
        for axis, wanted in self.wanted.items():
            value = values.get(axis)
            if locked and axis in locked and axes.is_package(axis):
                if value not in wanted and not _fits(axis, wanted, axes.exact(locked[axis])):
                    return False
            elif value is None or not _fits(axis, wanted, value):
                return False
        return True


@functools.lru_cache(maxsize=65536)
def _fits(axis: str, wanted: tuple[str, ...], value: str) -> bool:
    if value in wanted:
        return True
    try:
        version = Version(value)
    except InvalidVersion:
        return False
    for one in wanted:
        if one.startswith(("<", ">", "!", "~", "=")):
            specifier = one
        elif axes.is_package(axis) and one not in axes.SYMBOLS:
            specifier = axes.as_specifier(one)
        else:
            continue
        if all(
            clause.contains(_stand_in(value, version, clause.version), prereleases=True)
            for clause in SpecifierSet(specifier)
        ):
            return True
    return False


def _stand_in(value: str, version: Version, bound: str) -> Version:
    # 2.5 means the newest 2.5.x, so it is above 2.5.1 and yet within <=2.5.
    if axes.is_series(value) and re.match(r"\d+" + r"\.\d+" * (value.count(".") + 1), bound):
        return Version(f"{value}.9999")
    return version
