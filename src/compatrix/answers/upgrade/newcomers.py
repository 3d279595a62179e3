"""A package that the upgrade brings in has no old release to go back to, so one is looked for."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from packaging.version import Version

from compatrix.answers.upgrade.ladders import Ladder, Limits
from compatrix_sdk._explain.shrinking import shrunk


def working_releases(
    ladders: Sequence[Ladder], fits: Callable[[Limits], bool], cures: Callable[[Limits], bool]
) -> dict[str, Version]:
    """Older releases that cure a break, of as few packages as will do. Empty if none was found.

    `fits` only solves, and `cures` runs. All step down together, twice as far each time.
    """
    lowest = {ladder.name: _lowest(ladder, fits) for ladder in ladders}
    by_name = {ladder.name: ladder for ladder in ladders if lowest[ladder.name] < ladder.high}
    positions = {name: ladder.high for name, ladder in by_name.items()}

    def works(names: Sequence[str]) -> bool:
        limits = {name: by_name[name].limit(positions[name]) for name in names}
        return fits(limits) and cures(limits)

    step = 1
    while any(positions[name] > lowest[name] for name in by_name):
        for name, ladder in by_name.items():
            positions[name] = max(lowest[name], ladder.high - step)
        if works(list(by_name)):
            needed = shrunk(list(by_name), works)
            return {name: by_name[name].releases[positions[name]] for name in needed}
        step *= 2
    return {}


def _lowest(ladder: Ladder, fits: Callable[[Limits], bool]) -> int:
    """The position of the oldest release that the packages which need it accept."""

    def is_accepted(position: int) -> bool:
        return fits({ladder.name: ladder.limit(position)})

    # Many are pinned to one release, which a single solve shows.
    if not ladder.high or not is_accepted(ladder.high - 1):
        return ladder.high
    return bisect_left(range(ladder.high), True, key=is_accepted)
