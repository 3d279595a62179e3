"""Summing rows up without hiding a failure or a gap."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from compatrix.model.keys import ENV
from compatrix.model.outcome import OUTCOMES
from compatrix.model.row import Row
from compatrix.routes import registry

QUESTIONS = ("install", "run", "compile", "export", "match")


@functools.cache
def _route_order() -> dict[str, int]:
    return {name: position for position, name in enumerate((ENV, *registry.by_name()))}


def exit_status(rows: Iterable[Row], *, strict: bool = False) -> int:
    rows = list(rows)
    for row in rows:
        unrun = strict and row.outcome not in ("pass", "error")
        if (row.failed or unrun) and not row.known:
            return 1
    errors = any(row.outcome == "error" for row in rows)
    return (1 if strict else 3) if errors else 0


def answers(row: Row) -> list[tuple[str, str]]:
    """What a row says to each of QUESTIONS that it bears on, as an outcome.

    A mismatch did compile or export, and a failure before the comparison blocks `match`.
    """
    if row.route == ENV:
        return [("install", row.outcome)]
    route = registry.by_name().get(row.route)
    question = route.question if route else "run"
    if route and route.reference and row.outcome != "mismatch":
        return [(question, row.outcome)]
    if row.outcome == "mismatch":
        return [(question, "pass"), ("match", "mismatch")]
    return [(question, row.outcome), ("match", "blocked" if row.failed else row.outcome)]


def tally(rows: Iterable[Row]) -> dict[str, Counter[str]]:
    """The outcomes for each of QUESTIONS."""
    counts: dict[str, Counter[str]] = {question: Counter() for question in QUESTIONS}
    for row in rows:
        for question, outcome in answers(row):
            counts[question][outcome] += 1
    return counts


def worst(outcomes: Iterable[str]) -> str:
    """`pass` only if there is a pass and nothing else."""
    return min(outcomes, key=OUTCOMES.index, default="not-run")


def cause_signature(cause: str | None) -> str:
    """A cause without the numbers that vary between runs of one fault."""
    return re.sub(r"0x[0-9a-f]+|(?<![A-Za-z])\d+(\.\d+)*(e[-+]?\d+)?", "#", cause or "")


def telling_case(row: Row) -> str:
    """Wrong numbers read alike whatever made them, so there the case is part of the cause."""
    return row.case or "" if row.outcome == "mismatch" else ""


def by_cause(rows: Iterable[Row]) -> list[list[Row]]:
    """One broken import is one finding, not forty. Unexpected failures come first."""
    groups: dict[tuple[bool, int, str, str], list[Row]] = defaultdict(list)
    for row in rows:
        cause = cause_signature(row.cause), telling_case(row)
        groups[row.known, OUTCOMES.index(row.outcome), *cause].append(row)
    return [groups[key] for key in sorted(groups)]


def version_order(text: str) -> list[tuple[int, str]]:
    """A sort key that puts 2.5.1 before 2.11.0, for any text."""
    parts = re.findall(r"[0-9]{1,20}|[^0-9]+", text)
    return [(int(part), "") if "0" <= part[0] <= "9" else (10**20, part) for part in parts]


def check_order(row: Row) -> tuple[str, str, int]:
    return row.case or "", row.check.options, _route_order().get(row.route, len(_route_order()))


def varying_axes(cells: Sequence[Mapping[str, str]]) -> list[str]:
    """The axes that tell these cells apart."""
    names = dict.fromkeys(name for axes in cells for name in axes)
    return [name for name in names if len({axes.get(name) for axes in cells}) > 1]
