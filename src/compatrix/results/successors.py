"""Which old cell, or maker, a new one took the place of: an upgrade changes a cell's id."""

import bisect
from collections import defaultdict
from collections.abc import Mapping

from compatrix.results.summary import version_order

Axes = Mapping[str, str]

# A cell on another platform, or from another source, is no upgrade of this one.
_NEVER_UPGRADED = ("source", "platform")


def predecessors(retired: Mapping[str, Axes], added: Mapping[str, Axes]) -> dict[str, str]:
    """For each added name that has one, the retired name with the nearest values."""
    names = dict.fromkeys(_NEVER_UPGRADED)
    for axes in (*retired.values(), *added.values()):
        names.update(dict.fromkeys(axes))
    found: dict[str, str] = {}
    _pair(dict(retired), dict(added), list(names), found)
    return found


def _pair(
    retired: dict[str, Axes], added: dict[str, Axes], axes: list[str], found: dict[str, str]
) -> None:
    """Narrow both sides by one axis after another."""
    if not retired or not added:
        return
    if not axes:
        found.update(dict.fromkeys(added, min(retired)))
        return
    axis, *others = axes
    old = _by_value(retired, axis)
    values = sorted(old, key=version_order)
    for value, group in _by_value(added, axis).items():
        if value in old:
            _pair(old[value], group, others, found)
        elif axis not in _NEVER_UPGRADED:
            # The nearest below it, or for a downgrade the lowest.
            below = bisect.bisect(values, version_order(value), key=version_order)
            _pair(old[values[max(below - 1, 0)]], group, others, found)


def _by_value(cells: Mapping[str, Axes], axis: str) -> dict[str, dict[str, Axes]]:
    groups: dict[str, dict[str, Axes]] = defaultdict(dict)
    for name, axes in cells.items():
        groups[axes.get(axis, "")][name] = axes
    return groups
