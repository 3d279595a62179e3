"""Rows counted, the few words that a square says of them, and the grids that are shown unasked.

The page counts the rows that a reader has chosen, and looks its words up in these `RULES`.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from compatrix.model.axes import is_package
from compatrix.model.keys import ENV, case_of
from compatrix.model.outcome import FAILURES, OUTCOMES, Outcome
from compatrix.model.sketch import CAUSE
from compatrix.model.words import listed
from compatrix.publish.advice import axis_order
from compatrix.publish.findings import Check, Findings, Place, union
from compatrix.results.dependence import MAKER
from compatrix.results.facts import Refusal
from compatrix.results.summary import QUESTIONS, answers, route_order, version_order

GPU = "cuda"
#: What a grid can have along a side, besides the axes.
ROUTE = "route"

#: What some rows have, their state and their words. The first that fits holds.
#: Every number says what it counts, so that it needs no legend.
RULES = (
    (("failed",), "fail", "{failed} of {total} fail"),
    (("failedInstalls",), "fail", "install fails"),
    (("disagreeing",), "refused", CAUSE),
    (("refusal",), "refused", "{refusal}"),
    (("passed", "reason"), "partial", "{passed} of {total} ran"),
    (("passed",), "pass", "{passed} pass"),
    (("cpuPasses",), "gap", "no GPU"),
    (("reason",), "gap", "{reason}"),
    (("measurements",), "pass", "measured"),
    (("installs",), "pass", "installs"),
    ((), "gap", "not-run"),
)
SIGNS = {"fail": "✕", "refused": "!", "partial": "◐", "pass": "✓", "gap": "–"}
#: The shade of a failing square, from this share of the checks that ran.
SHADES = ((0.25, "many"), (0.05, "some"), (0.0, "few"))
#: Why nothing ran. What is blocked only follows from another row, which has the reason.
REASONS = (
    *(one for one in OUTCOMES if one not in (Outcome.PASS, Outcome.BLOCKED)),
    Outcome.BLOCKED,
)

#: The pairs that people ask about, as (down, across).
_ASKED = (
    ("torch", "onnxruntime"),
    ("torch", "numpy"),
    ("torch", "sympy"),
    ("torch", "onnx"),
    ("onnxruntime", "onnx"),
    ("torch", "platform"),
)
_MAX_PAIRS = 6
#: A wider grid is turned on its side, if that makes it narrower.
_MAX_COLUMNS = 10
MAX_NAMED_CASES = 4


class Tally(NamedTuple):
    """Rows that no main grid tells apart. There are few sorts, however many the items."""

    route: str
    device: str | None
    outcome: str
    #: A pass of a check that only `measures`.
    is_measurement: bool
    #: A pass whose outputs another cell contradicts.
    disagrees: bool
    lifted: bool
    emulated: bool


Tallies = Mapping[Place, Mapping[Tally, int]]


def device_of(check: Check) -> str | None:
    """Where it was to run. An installation has no device."""
    if check.route == ENV:
        return None
    return str(check.options.get("device", "cpu"))


def tallies_of(findings: Findings) -> Tallies:
    settings = findings.places_by(lambda one: (bool(one.gpu), bool(one.lifted), one.emulated))
    alike: Counter[tuple[Tally, int]] = Counter()
    disagreeing = findings.disagreeing()
    for check, kind, places in findings.endings():
        measures = check.measures and kind.outcome == Outcome.PASS
        apart = disagreeing.get(check, 0)
        for (on_gpu, lifted, emulated), having in settings.items():
            own = places & having
            if not own:
                continue
            device = GPU if on_gpu and check.route != ENV else device_of(check)
            tally = Tally(check.route, device, kind.outcome, measures, False, lifted, emulated)
            if own & apart:
                alike[tally._replace(disagrees=True), own & apart] += 1
            if own & ~apart:
                alike[tally, own & ~apart] += 1
    return findings.spread(alike)


def added(every: Iterable[Mapping[Tally, int]]) -> dict[Tally, int]:
    total: dict[Tally, int] = defaultdict(int)
    for counts in every:
        for tally, count in counts.items():
            total[tally] += count
    return total


def failures(counts: Mapping[str, int]) -> int:
    return sum(count for outcome, count in counts.items() if outcome in FAILURES)


def reason_among(*every: Mapping[str, int]) -> str:
    for reason, counts in itertools.product(REASONS, every):
        if reason in counts:
            return str(reason)
    return ""


class Square(NamedTuple):
    """What some rows come to."""

    #: `fail`, `refused`, `pass`, `partial` (passes and gaps), or `gap` if nothing ran.
    state: str
    words: str
    shade: str
    marks: str
    #: The questions to which a check said no.
    failing: list[str]

    @property
    def caption(self) -> str:
        return f"{SIGNS[self.state]} {self.words}"


def square_of(
    tallies: Mapping[Tally, int], *, about_cuda: bool = False, refusal: Refusal | None = None
) -> Square:
    """Installations are counted apart from the checks of cases."""
    checks, installs, others, failing = Counter[str](), Counter[str](), Counter[str](), set()
    # A pass on a CPU is no answer about CUDA, but a failure there is told among all that ran.
    if about_cuda and any(one.outcome in FAILURES and one.device != GPU for one in tallies):
        about_cuda = False
    for tally, count in tallies.items():
        if about_cuda and tally.outcome == Outcome.PASS and tally.device != GPU:
            others["cpuPasses"] += count
        elif tally.is_measurement:
            others["measurements"] += count
        elif tally.route == ENV:
            installs[tally.outcome] += count
        else:
            checks[tally.outcome] += count
            others["disagreeing"] += count * tally.disagrees
        for question, outcome in answers(tally.route, tally.outcome):
            if outcome in FAILURES:
                failing.add(question)
    failed, broken, passed = failures(checks), failures(installs), checks[Outcome.PASS]
    counts = {"failed": failed, "passed": passed, "total": checks.total(), **others}
    counts |= {"failedInstalls": broken, "installs": installs.total()}
    texts = {name: f"{count:,}" for name, count in counts.items() if count}
    texts["reason"] = reason_among(checks, installs)
    texts["refusal"] = refusal.words if refusal else ""
    _, state, words = next(rule for rule in RULES if all(map(texts.get, rule[0])))
    shade = state
    if failed or broken:
        share = (failed + broken) / (failed + broken + passed)
        shade = next(name for least, name in SHADES if share >= least)
    marks = "*" * any(one.lifted for one in tallies) + "†" * any(one.emulated for one in tallies)
    questions = [question for question in QUESTIONS if failed and question in failing]
    return Square(state, words.format_map(texts), shade, marks, questions)


@dataclass(frozen=True)
class Grid:
    """Sums by two dimensions, each an axis, the route or the maker."""

    down: str
    across: str
    #: If it holds only the cells that have just these varying axes, as in `torch, numpy`.
    axes: str | None
    rows: list[str]
    columns: list[str]
    squares: Mapping[tuple[str, str], Square]
    #: The cases that ran in it.
    cases: list[str]

    @property
    def ran(self) -> str:
        if not self.cases:
            return "No case ran."
        if len(self.cases) > MAX_NAMED_CASES:
            return f"Ran {len(self.cases)} cases."
        return f"Ran {listed(self.cases, limit=None)}."


def own_axes(axes: Mapping[str, str], varying: Sequence[str]) -> str:
    """Cells that share these are comparable."""
    return ", ".join(filter(axes.__contains__, varying))


class MainGrids:
    """Those of the first page, tables.md and the heat map."""

    def __init__(self, findings: Findings, tallies: Tallies, varying: Sequence[str]) -> None:
        self._facts, self._tallies, self._varying = findings.facts, tallies, varying
        #: For each case, the places in which it ran and did more than measure.
        self._ran: dict[str, int] = defaultdict(int)
        for check in findings.checks.values():
            measured = check.passed if check.measures else 0
            self._ran[case_of(check.case)] |= check.ran & ~measured

    def all(self) -> list[Grid]:
        """Every cell is in at least one of them."""
        grids: list[Grid] = []
        for down, across in self._pairs():
            grid = self._grid(down, across)
            # Zipped axes would give only a diagonal.
            if len(grid.squares) > max(len(grid.rows), len(grid.columns)):
                grids.append(grid)
            if len(grids) == _MAX_PAIRS:
                break
        made: dict[str, None] = {}
        left_out: dict[tuple[str, str], None] = {}
        for place in self._tallies:
            if place.maker:
                made[self._side(place)] = None
            if not any(grid.down in place.axes and grid.across in place.axes for grid in grids):
                left_out[self._side(place), own_axes(place.axes, self._varying)] = None
        # A cell with no pair of axes is shown by route, beside the cells that have the same axes.
        grids += [self._grid(ROUTE, axis, axes) for axis, axes in left_out if axis]
        grids = [*(self._grid(MAKER, axis) for axis in made if axis), *grids]
        return list(map(_upright, grids))

    def _pairs(self) -> list[tuple[str, str]]:
        pairs = [pair for pair in _ASKED if set(pair) <= set(self._varying)]
        for down, across in itertools.combinations(self._varying, 2):
            if (down, across) not in pairs and (across, down) not in pairs:
                pairs.append((down, across))
        return pairs

    def _side(self, place: Place) -> str:
        """The axis that says most about a cell."""
        axes = [axis for axis in place.axes if axis != MAKER]
        installed = [axis for axis in axes if axis in place.packages and is_package(axis)]
        for axis in (*self._varying, *sorted(installed, key=axis_order), "python", *axes):
            if axis in axes:
                return axis
        return ""

    def _grid(self, down: str, across: str, axes: str | None = None) -> Grid:
        by_square: dict[tuple[str, str], list[Mapping[Tally, int]]] = defaultdict(list)
        places = []
        for place, counts in self._tallies.items():
            if across not in place.axes:
                continue
            if axes is None and down in place.axes:
                by_square[place.axes[down], place.axes[across]].append(counts)
                places.append(place)
            elif axes == own_axes(place.axes, self._varying):
                for tally, count in counts.items():
                    by_square[tally.route, place.axes[across]].append({tally: count})
                places.append(place)
        squares = {}
        for (row, column), own in by_square.items():
            asked = {down: row, across: column}
            about_cuda, refusal = asked.get("cuda", "cpu") != "cpu", self._facts.refusal(asked)
            squares[row, column] = square_of(added(own), about_cuda=about_cuda, refusal=refusal)
        rows = sorted({row for row, _ in squares}, key=version_order)
        if down == ROUTE:
            rows.sort(key=route_order)
        columns = sorted({column for _, column in squares}, key=version_order)
        inside = union(place.bit for place in places)
        cases = sorted(case for case, ran in self._ran.items() if case and ran & inside)
        return Grid(down, across, axes, rows, columns, squares, cases)


def _upright(grid: Grid) -> Grid:
    if len(grid.columns) <= max(_MAX_COLUMNS, len(grid.rows)):
        return grid
    squares = {(column, row): own for (row, column), own in grid.squares.items()}
    return Grid(grid.across, grid.down, grid.axes, grid.columns, grid.rows, squares, grid.cases)
