"""Rows laid out as tables of words, for a terminal or for Markdown."""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from compatrix.model.axes import ENV_AXIS, FIXED, SYMBOLS, is_package
from compatrix.model.keys import CELL_ROUTES, ENV, LINK, case_of
from compatrix.model.names import HEADLINE
from compatrix.model.outcome import FAILURES, OUTCOMES, Outcome
from compatrix.model.row import Row
from compatrix.model.words import counted
from compatrix.publish.advice import Adviser
from compatrix.publish.agreement import agreements, disagreements
from compatrix.publish.findings import Check, Finding, Findings, Place, as_of_today
from compatrix.publish.notes import Notes
from compatrix.publish.words import LINKS, ORDER, OUT_OF_DATE, is_failure, some
from compatrix.results import summary
from compatrix.results.outline import Outline, Passes
from compatrix.results.variants import RUN_WITH, as_cells

_MAX_MOVES = 3
#: A maker, and how many of its rows have a route, an outcome and a word.
_Count = tuple[str | None, tuple[tuple[str, Outcome, str], int]]


class Line(NamedTuple):
    #: With its options; empty for the cell's own row.
    label: str
    #: The case without its item.
    case: str
    route: str
    maker: str
    #: One for each cell; empty where the cell has no such check.
    words: tuple[str, ...]


class Told(NamedTuple):
    """A finding in words."""

    word: str
    cause: str
    checks: str
    where: str
    #: The nearest versions with which these checks pass.
    advice: str
    #: What they do there.
    verb: str = "passes"


@dataclass
class _Column:
    """What is kept of one cell's rows."""

    axes: Mapping[str, str]
    #: The same, with what `latest`, `lowest` and `auto` became.
    shown: dict[str, str]
    pins: str = ""


class Grid:
    """Takes rows one cell at a time, and then answers for them all."""

    def __init__(self, *, failures_only: bool = False) -> None:
        self.failures_only = failures_only
        self._columns: dict[str, _Column] = {}
        self._findings = Findings()
        self._notes = Notes()
        self.agreement = self._findings.agreement

    @classmethod
    def of(cls, rows: Iterable[Row], *, failures_only: bool = False) -> "Grid":
        """A list may be in any order. Other rows must come cell by cell, and are not kept."""
        if isinstance(rows, list):
            rows = sorted(rows, key=lambda row: row.cell)
        grid = cls(failures_only=failures_only)
        for _, group in itertools.groupby(rows, key=lambda row: row.cell):
            grid.add(list(group))
        return grid

    def add(self, rows: Sequence[Row], passes: Sequence[Passes] = ()) -> None:
        """Rows of one cell, or its outline. Each of its setups has a column."""
        self._notes.add(rows)
        for some_passes in passes:
            if some_passes.checks not in self._findings.groups:
                self._notes.add(some_passes.checks.others)
        # Nothing else in a table would tell a cell that ran only with `--with` from its neighbours.
        has_more = any(row.origin and row.origin.packages for row in rows)
        for shown in as_cells(Outline(rows, passes), always=has_more):
            own = as_of_today(shown.rows)
            if not own:
                continue
            column = self._columns.setdefault(own[0].cell, _Column(own[0].axes, dict(own[0].axes)))
            _note_versions(column, [row for row in own if not row.out_of_date])
            self._findings.add(Outline(own, shown.passes), column.shown)

    @functools.cached_property
    def cells(self) -> list[str]:
        """The ids of the cells, in the order of their columns."""
        varying = summary.varying_axes([column.axes for column in self._columns.values()])

        def order(cell: str) -> list[object]:
            axes = self._columns[cell].axes
            return [summary.version_order(axes.get(axis, "")) for axis in varying]

        return sorted(self._columns, key=order)

    @functools.cached_property
    def _varying(self) -> list[str]:
        return summary.varying_axes([column.shown for column in self._columns.values()])

    @property
    def shared(self) -> str:
        """The values that every cell has."""
        if not self._columns:
            return ""
        varying = self._varying
        shown = next(iter(self._columns.values())).shown
        shared = [axis for axis in shown if axis not in (*varying, RUN_WITH, ENV_AXIS)]
        others = [axis for axis in shared if is_package(axis) and axis not in HEADLINE]
        if ENV_AXIS not in shown or len(others) < len(HEADLINE):
            others = []
        words = []
        for axis in shared:
            if axis in ("source", "platform"):
                words.append(shown[axis])
            elif axis not in others and shown[axis] != "default":
                words.append(f"{axis} {shown[axis]}")
        if others:
            words.append(f"{len(others)} more packages")
        return ", ".join(words)

    def headings(self, cells: Sequence[str]) -> dict[str, list[str]]:
        """What tells the cells apart: for each varying axis, its value in each of these."""
        columns = [self._columns[cell] for cell in cells]
        headings = {}
        for axis in self._varying:
            headings[axis] = [column.shown.get(axis, "") for column in columns]
        if any(column.pins for column in columns):
            headings["pins"] = [column.pins for column in columns]
        return headings

    def lines(self) -> list[Line]:
        """A line for each check and maker. A case whose routes all fare alike takes one."""
        words: dict[tuple[Check, str], dict[str, str]] = defaultdict(dict)
        for check, kind, places in self._findings.endings():
            for place in self._findings.places_in(places):
                words[check, self._makers.get(place, "")][place.cell] = kind.word

        def order(line: tuple[Check, str]) -> tuple[object, ...]:
            check, maker = line
            return summary.check_order(check.key), check.route, summary.version_order(maker)

        lines = []
        for check, maker in sorted(words, key=order):
            own = tuple(words[check, maker].get(cell, "") for cell in self.cells)
            lines.append(Line(check.label, case_of(check.case), _name_of(check.route), maker, own))
        merged = []
        for _, group in itertools.groupby(lines, key=lambda line: line.label):
            routes = list(group)
            alike = len({(line.maker, line.words) for line in routes}) == 1
            if alike and len(routes) > 1 and not routes[0].maker:
                merged.append(routes[0]._replace(route=f"all {len(routes)} routes"))
            else:
                merged += routes
        return merged

    @functools.cached_property
    def _makers(self) -> dict[Place, str]:
        """Each by its packages, and by the fixed axes in which it stands apart."""
        resolved: dict[object, dict[str, str]] = {}
        makers = {}
        for place in self._findings.places:
            if place.made_with:
                key = frozenset(place.made_with.items())
                makers[place] = resolved.setdefault(key, dict(place.made_with))
                _resolve(makers[place], place.maker_packages)
        if not makers:
            return {}
        every = [*resolved.values(), *(column.axes for column in self._columns.values())]
        plain = set(FIXED).difference(summary.varying_axes(every))
        names = {}
        for place, axes in makers.items():
            words = [f"{axis} {value}" for axis, value in axes.items() if axis not in plain]
            names[place] = f"made with {', '.join(words)}"
        return names

    def summed_cells(self) -> list[str]:
        """The cells that a table with a line for each shows."""
        if not self.failures_only:
            return self.cells
        failing = 0
        for _, kind, places in self._findings.endings():
            if is_failure(kind.word):
                failing |= places
        cells = {place.cell for place in self._findings.places_in(failing)}
        return [cell for cell in self.cells if cell in cells]

    def totals(self, cells: Sequence[str]) -> dict[str, list[str]]:
        """For each question that some row answers, and each maker, a summary for these cells."""
        alike: Counter[tuple[tuple[str, Outcome, str], int]] = Counter()
        for check, kind, places in self._findings.endings():
            alike[(check.route, kind.outcome, kind.word.rstrip("*")), places] += 1
        counts: dict[str, list[_Count]] = defaultdict(list)
        for place, endings in self._findings.spread(alike).items():
            counts[place.cell] += zip(itertools.repeat(self._makers.get(place)), endings.items())
        summaries = [_summaries(tuple(counts[cell])) for cell in cells]
        makers = sorted(set(self._makers.values()), key=summary.version_order)
        totals = {}
        for question in (_name_of(ENV), LINK, *summary.QUESTIONS, *makers):
            texts = [own.get(question, "") for own in summaries]
            if any(texts):
                totals[question] = texts
        return totals

    def findings(self, most: int) -> tuple[list[Told], int]:
        """The most urgent, and how many more there are."""
        found = []
        for finding in self._findings.wholes:
            kind = finding.kind
            is_wanted = is_failure(kind.word) or not self.failures_only
            if is_wanted and not kind.follows and kind.word != OUT_OF_DATE:
                found.append(finding)
        if not found:
            return [], 0
        adviser = Adviser(self._findings)
        return [self._tell(finding, adviser) for finding in found[:most]], len(found[most:])

    def _tell(self, finding: Finding, adviser: Adviser) -> Told:
        places = self._findings.places_in(finding.places)
        checks = _checks_of(finding)
        makers = {place.maker: None for place in places if place.maker}
        if makers:
            checks += f", made with {some(makers, ' or ')}"
        cells = {place.cell for place in places}
        where = "every cell"
        if len(cells) < len(self._columns):
            versions = some(adviser.where(finding.checks).texts, "; ")
            where = f"{len(cells)} of {len(self._columns)} cells: {versions}"
        moves = []
        if is_failure(finding.kind.word):
            for move in adviser.moves(finding)[:_MAX_MOVES]:
                moves.append(f"{move.text} ({'; '.join(move.notes)})" if move.notes else move.text)
        verb = LINKS if all(check.route == LINK for check in finding.checks) else "passes"
        return Told(finding.kind.word, finding.cause, checks, where, ", or ".join(moves), verb)

    def notes(self) -> list[str]:
        agreeing = [] if self.failures_only else agreements(self.agreement)
        return [*disagreements(self.agreement), *agreeing, *self._notes.texts()]

    def count(self) -> str:
        counts: Counter[tuple[str, bool]] = Counter()
        for _, kind, places in self._findings.endings():
            if kind.word != OUT_OF_DATE:
                said = LINKS if kind.word == LINKS else kind.outcome
                counts[said, kind.known] += places.bit_count()
        parts = []
        for outcome in (Outcome.PASS, *OUTCOMES[:-1]):
            known = counts[outcome, True]
            count = counts[outcome, False] + known
            if count:
                parts.append(f"{count} {outcome}" + (f" ({known} known)" if known else ""))
        cells = counted(len(self._columns), "cell")
        # To link is no check of anything that ran, so it is counted apart.
        linked = counts[LINKS, False]
        text = f"{counts.total() - linked} checks in {cells}: {', '.join(parts) or 'none'}"
        apart = self.agreement.checked()
        if apart:
            text += f"; cells disagree on {counted(len(apart), 'check')}"
        return f"{text}; the binaries link in {linked}" if linked else text

    @property
    def has_known(self) -> bool:
        is_covered = any(one.known for one in self.agreement.checked())
        return is_covered or any(finding.kind.known for finding in self._findings.wholes)


def _name_of(route: str) -> str:
    return "install" if route == ENV else route


@functools.lru_cache(maxsize=1024)
def _summaries(counts: Sequence[_Count]) -> dict[str, str]:
    """A cell's word in each column. Most cells have the same counts as some other."""
    columns: dict[str, Counter[str]] = defaultdict(Counter)
    for maker, (ending, count) in counts:
        for question, said in _answers(*ending, maker):
            columns[question][said] += count
    return {question: _sum_up(words) for question, words in columns.items()}


def _answers(route: str, outcome: str, word: str, maker: str | None) -> Sequence[tuple[str, str]]:
    """The columns in which a row counts, and as what."""
    if maker or route in CELL_ROUTES:
        return [(maker or _name_of(route), word)]
    answers = summary.answers(route, outcome)
    if word == OUT_OF_DATE:
        return [(question, word) for question, _ in answers]
    return answers


def _checks_of(finding: Finding) -> str:
    routes: dict[str, list[str]] = defaultdict(list)
    for check in finding.checks:
        routes[check.label or _name_of(check.route)].append(check.route)
    texts = []
    for label, own in routes.items():
        is_plain = own[0] in CELL_ROUTES or len(own) > 4
        texts.append(label if is_plain else f"{label} ({', '.join(own)})")
    return some(texts)


def _resolve(shown: dict[str, str], packages: Mapping[str, str]) -> None:
    for axis, value in shown.items():
        if value in SYMBOLS and axis in packages:
            shown[axis] = f"{value} ({packages[axis]})"


def _note_versions(column: _Column, rows: Sequence[Row]) -> None:
    for row in rows:
        if row.packages:
            _resolve(column.shown, row.packages)
            break
    if any(row.patches for row in rows):
        column.pins = "patched"
    elif any(row.relaxed for row in rows):
        column.pins = column.pins or "relaxed"


def _sum_up(counts: Mapping[str, int]) -> str:
    """`pass` only if all did; otherwise the worst outcome, and how many checks have it.

    Failures of several sorts are counted together, as `fail`.
    """
    if len(counts) <= 1:
        return next(iter(counts), "")
    total = sum(counts.values())
    failures = [count for outcome, count in counts.items() if outcome in FAILURES]
    if len(failures) > 1:
        return f"{Outcome.FAIL} {sum(failures)}/{total}"
    worst = min(counts, key=ORDER.index)
    return f"{worst} {counts[worst]}/{total}"
