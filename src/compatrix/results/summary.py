"""Summing rows up without hiding a failure or a gap."""

import functools
import re
from collections.abc import Iterable, Mapping, Sequence

from compatrix.model.ending import Checked
from compatrix.model.keys import CELL_ROUTES, ENV, LINK, CheckKey
from compatrix.model.outcome import FAILURES, OUTCOMES, Outcome
from compatrix.model.route import Role
from compatrix.model.row import Row
from compatrix.routes import registry

QUESTIONS = ("install", "run", "compile", "export", "match")
_RUNS = re.compile(r"([0-9]{1,20})|([^0-9]+)")
#: In a sort key these come before the end of a version, and all else comes after it.
_PRE_RELEASES = {"dev": -5, "a": -4, "alpha": -4, "b": -3, "beta": -3, "rc": -2}
_END = (-1, "")


@functools.cache
def _route_positions() -> dict[str, int]:
    return {name: position for position, name in enumerate((*CELL_ROUTES, *registry.by_name()))}


def is_failure(row: Row) -> bool:
    """A maker has no row of its own, so its failure counts through the rows that it blocks."""
    by_maker = row.outcome == Outcome.BLOCKED and row.blocked_by == Role.MAKER
    # A recipe that can never be built is at fault, where a cell whose pins clash is not.
    unbuildable = (row.outcome, row.stage) == (Outcome.CONFLICT, "build")
    return row.failed or unbuildable or (by_maker and row.stage != "solve")


def lacks_second_opinion(row: Row) -> bool:
    """Whether it only says that a further witness could not run: nothing against the cell."""
    route = registry.by_name().get(row.route)
    return row.outcome == Outcome.UNSUPPORTED and route is not None and route.second_opinion


def checked(rows: Iterable[Row]) -> list[Checked]:
    """Rows as `ending` takes them."""
    found = []
    for row in rows:
        failed = is_failure(row)
        found.append(Checked(row.route, row.outcome, row.cause, failed, row.known, row.blocked_by))
    return found


@functools.lru_cache(maxsize=1024)
def answers(route_name: str, outcome: str) -> Sequence[tuple[str, str]]:
    """What a row says to each of QUESTIONS that it bears on, as an outcome.

    A mismatch did compile or export, and a failure before the comparison blocks `match`.
    """
    if route_name == ENV:
        return [("install", outcome)]
    if route_name == LINK:
        # Nothing ran, so it is an answer to none of them.
        return []
    route = registry.by_name().get(route_name)
    question = route.question if route else "run"
    if outcome == Outcome.MISMATCH:
        return [(question, Outcome.PASS), ("match", Outcome.MISMATCH)]
    if route and route.reference:
        return [(question, outcome)]
    return [(question, outcome), ("match", Outcome.BLOCKED if outcome in FAILURES else outcome)]


def worst(outcomes: Iterable[str]) -> str:
    """`pass` only if there is a pass and nothing else."""
    return min(outcomes, key=OUTCOMES.index, default=Outcome.NOT_RUN)


@functools.lru_cache(maxsize=2**16)
def version_order(text: str) -> tuple[tuple[int, str], ...]:
    """A sort key that puts 2.5.1 before 2.11.0rc1, and that before 2.11.0, for any text."""
    key: list[tuple[int, str]] = []
    for digits, other in _RUNS.findall(text):
        if digits:
            key.append((int(digits), ""))
        elif key and other.removeprefix(".") in _PRE_RELEASES:
            key.append((_PRE_RELEASES[other.removeprefix(".")], other))
        else:
            key.append((10**20, other))
    return (*key, _END)


def route_order(route: str) -> int:
    positions = _route_positions()
    return positions.get(route, len(positions))


def check_order(check: CheckKey) -> tuple[str, str, int]:
    return check.case, check.options, route_order(check.route)


def varying_axes(cells: Sequence[Mapping[str, str]]) -> list[str]:
    """The axes that tell these cells apart."""
    names = dict.fromkeys(name for axes in cells for name in axes)
    return [name for name in names if len({axes.get(name) for axes in cells}) > 1]
