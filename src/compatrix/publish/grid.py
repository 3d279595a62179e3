"""Rows laid out as tables of words, for a terminal or for Markdown."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from compatrix.model.keys import ENV
from compatrix.model.outcome import FAILURES, OUTCOMES, Outcome
from compatrix.model.route import ROUTES
from compatrix.model.row import Row
from compatrix.results import summary

LEGEND = "* known failure"


class Line(NamedTuple):
    case: str
    route: str
    #: An outcome for each cell; empty where the cell has no such check.
    words: tuple[str, ...]


class Finding(NamedTuple):
    outcome: str
    cause: str
    checks: str
    cells: str
    example: Row


class Grid:
    def __init__(self, rows: Sequence[Row]) -> None:
        self.rows = rows
        by_cell: dict[str, list[Row]] = defaultdict(list)
        for row in rows:
            by_cell[row.cell].append(row)
        self._varying = summary.varying_axes([rs[0].axes for rs in by_cell.values()])

        def order(cell: str) -> list[object]:
            return [summary.version_order(by_cell[cell][0].axes.get(a, "")) for a in self._varying]

        self.cells = {cell: by_cell[cell] for cell in sorted(by_cell, key=order)}

    @property
    def shared(self) -> str:
        """The values that every cell has."""
        first = self.rows[0].axes if self.rows else {}
        same = {axis: value for axis, value in first.items() if axis not in self._varying}
        words = [same.pop(axis) for axis in ("source", "platform") if axis in same]
        return ", ".join([*words, *(f"{k} {v}" for k, v in same.items() if v != "default")])

    def headings(self) -> dict[str, list[str]]:
        """What tells the cells apart: for each varying axis, its value in each cell."""
        cells = list(self.cells.values())
        lines = {axis: [rows[0].axes.get(axis, "") for rows in cells] for axis in self._varying}
        pins = [
            "patched"
            if any(r.patches for r in rows)
            else "relaxed"
            if any(r.relaxed for r in rows)
            else ""
            for rows in cells
        ]
        return {**lines, "pins": pins} if any(pins) else lines

    def lines(self) -> list[Line]:
        """A line for each check. A case whose routes all fare alike takes one line."""
        found: dict[tuple[str, str, int], dict[str, Row]] = defaultdict(dict)
        for row in self.rows:
            found[summary.check_order(row)][row.cell] = row
        lines = []
        for key in sorted(found):
            row = next(iter(found[key].values()))
            words = tuple(word(found[key][c]) if c in found[key] else "" for c in self.cells)
            lines.append(Line(row.label, "install" if row.route == ENV else row.route, words))
        merged = []
        for case, group in itertools.groupby(lines, key=lambda line: line.case):
            routes = list(group)
            alike = len(routes) > 1 and len({line.words for line in routes}) == 1
            merged += (
                [Line(case, f"all {len(routes)} routes", routes[0].words)] if alike else routes
            )
        return merged

    def totals(self) -> dict[str, list[str]]:
        """For each question that some row answers, a summary for each cell."""
        tallies = [summary.tally(rows) for rows in self.cells.values()]
        return {
            question: [_sum_up(tally[question]) for tally in tallies]
            for question in summary.QUESTIONS
            if any(tally[question] for tally in tallies)
        }

    def findings(self) -> list[Finding]:
        """What did not pass, by cause. What only stands on another row's trouble is left out."""
        causes = {(r.cell, r.cause) for r in self.rows if r.route == ENV and r.cause}
        telling = [
            row
            for row in self.rows
            if row.outcome != "pass"
            and not (
                row.outcome == "blocked" and row.blocked_by in (ENV, *ROUTES.keys() - {"baseline"})
            )
            and (row.route == ENV or (row.cell, row.cause) not in causes)
        ]
        findings = []
        for rows in summary.by_cause(telling):
            routes: dict[str, dict[str, None]] = defaultdict(dict)
            for row in rows:
                routes[row.label or "install"][row.route] = None
            checks = [
                case if ENV in names or len(names) > 4 else f"{case} ({', '.join(names)})"
                for case, names in routes.items()
            ]
            cells = self._describe({row.cell for row in rows})
            findings.append(
                Finding(word(rows[0]), rows[0].cause or "", _some(checks), cells, rows[0])
            )
        return findings

    def count(self) -> str:
        counts = Counter(row.outcome for row in self.rows)
        known = Counter(row.outcome for row in self.rows if row.known)
        parts = [
            f"{counts[outcome]} {outcome}"
            + (f" ({known[outcome]} known)" if known[outcome] else "")
            for outcome in (Outcome.PASS, *OUTCOMES[:-1])
            if counts[outcome]
        ]
        cells = f"{len(self.cells)} cell" + "s" * (len(self.cells) != 1)
        return f"{len(self.rows)} checks in {cells}: {', '.join(parts) or 'none'}"

    def _describe(self, cells: set[str]) -> str:
        if len(cells) == len(self.cells):
            return "every cell"
        parts = []
        for axis in self._varying:
            here = {self.cells[cell][0].axes.get(axis, "-") for cell in cells}
            if any(rows[0].axes.get(axis, "-") not in here for rows in self.cells.values()):
                parts.append(f"{axis} {_some(sorted(here, key=summary.version_order), '|')}")
        return f"{len(cells)} of {len(self.cells)} cells" + (
            f": {', '.join(parts)}" if parts else ""
        )


def word(row: Row) -> str:
    return row.outcome + "*" * row.known


def _sum_up(counts: Mapping[str, int]) -> str:
    """`pass` only if all did; otherwise the worst outcome, and how many checks have it."""
    if len(counts) <= 1:
        return next(iter(counts), "")
    worst = summary.worst(counts)
    count = sum(counts.get(o, 0) for o in FAILURES) if worst in FAILURES else counts[worst]
    return f"{worst} {count}/{sum(counts.values())}"


def _some(items: Sequence[str], separator: str = ", ", most: int = 6) -> str:
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return separator.join(items[:most]) + rest
