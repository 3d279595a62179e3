"""Rows counted, and the few words that a square says of them.

The page counts the rows that a reader has chosen, and looks its words up in these `RULES`.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from compatrix.model.axes import is_package
from compatrix.model.keys import ENV, case_of
from compatrix.model.outcome import FAILURES, OUTCOMES, Outcome
from compatrix.model.row import Row
from compatrix.publish.site.cells import (
    GPU,
    ShownCell,
    axes_of,
    device_of,
    varying_axes_of,
    without_label,
)
from compatrix.publish.site.coverage import has_verdict
from compatrix.results.dependence import MAKER
from compatrix.results.facts import LIMITS_CASE, Refusal, is_measurement
from compatrix.results.summary import QUESTIONS, answers

#: What a grid can have along a side, besides the axes.
ROUTE = "route"
#: The varying axes that a cell has, as in `torch, numpy`. Cells that share them are comparable.
AXES = "axes"

Counts = Counter[str]

#: What some rows have, their state and their words. The first that fits holds.
#: Every number says what it counts, so that it needs no legend.
RULES = (
    (("failed",), "fail", "{failed} of {total} fail"),
    (("failedInstalls",), "fail", "install fails"),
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


@dataclass(slots=True)
class Tally:
    """Rows of one cell that no main grid tells apart. There are few, however many the items."""

    cell: ShownCell
    route: str
    device: str | None
    maker: str
    outcome: Outcome
    is_measurement: bool
    #: Those of the first of the rows.
    lifted: Sequence[str]
    emulated: bool
    #: Its value on each axis, and for ROUTE, MAKER and AXES.
    values: Mapping[str, str]
    #: What was installed of the packages that are axes of any cell.
    versions: Mapping[str, str]
    count: int
    #: The cases that ran, whether they passed or failed. Empty if these rows did not.
    cases: frozenset[str]


class Tallies:
    """Takes the rows of each of `cells`."""

    def __init__(self, cells: Sequence[ShownCell]) -> None:
        self.all: list[Tally] = []
        self._packages = [axis for axis in axes_of(cells) if is_package(axis)]
        self._varying = varying_axes_of(cells)
        # The same few sets of cases recur in most cells, so each is kept once.
        self._case_sets: dict[frozenset[str], frozenset[str]] = {}

    def add(self, cell: ShownCell, rows: Sequence[Row]) -> None:
        # Rows share their mappings, so the id of one is a quick stand-in for it.
        same: dict[object, list[Row]] = defaultdict(list)
        for row in rows:
            mappings = id(row.made_with), id(row.axes), id(row.packages)
            lifted = bool((row.patches or row.relaxed) and row.lifted)
            device = device_of(row) if row.gpu or row.options else None
            own = row.route, row.case == LIMITS_CASE, row.execution, row.outcome
            same[mappings, lifted, device, own].append(row)
        alike: dict[tuple[object, str], list[Row]] = defaultdict(list)
        # Passes and failures share one set.
        ran: dict[object, set[str]] = defaultdict(set)
        for group in same.values():
            row = group[0]
            check = (row.route, device_of(row), row.maker, row.case == LIMITS_CASE)
            lock = (bool(row.lifted), row.execution, *map(row.packages.get, self._packages))
            alike[(check, lock), row.outcome] += group
            if has_verdict(row):
                ran[check, lock].update(case_of(one.case) for one in group if one.case)
        for (kind, _), group in alike.items():
            cases = frozenset(ran[kind] if has_verdict(group[0]) else ())
            self.all.append(self._tally(cell, group, self._case_sets.setdefault(cases, cases)))

    def _tally(self, cell: ShownCell, rows: Sequence[Row], cases: frozenset[str]) -> Tally:
        row = rows[0]
        own_axes = ", ".join(axis for axis in self._varying if axis in cell.values)
        values = {ROUTE: row.route, AXES: own_axes, **cell.values}
        if row.maker:
            values[MAKER] = row.maker
        return Tally(
            cell=cell,
            route=row.route,
            device=device_of(row),
            maker=row.maker,
            outcome=row.outcome,
            is_measurement=is_measurement(row),
            lifted=tuple(row.lifted),
            emulated=row.execution == "emulated",
            values=values,
            versions=_installed(row, self._packages),
            count=len(rows),
            cases=cases,
        )


def _installed(row: Row, packages: Sequence[str]) -> dict[str, str]:
    return {name: without_label(row.packages[name]) for name in packages if name in row.packages}


def failures(counts: Counts) -> int:
    return sum(counts[outcome] for outcome in FAILURES)


def reason_among(counts: Counts) -> str:
    return next((str(reason) for reason in REASONS if counts[reason]), "")


class Sum:
    """What some rows come to. Installations are counted apart from the checks of cases."""

    def __init__(
        self, tallies: Iterable[Tally], *, about_cuda: bool = False, refusal: Refusal | None = None
    ) -> None:
        self.checks: Counts = Counter()
        self.installs: Counts = Counter()
        self.answers: dict[str, Counts] = {question: Counter() for question in QUESTIONS}
        self.measurements = 0
        #: Passes that are left out, because a pass on a CPU is no answer about CUDA.
        self.cpu_passes = 0
        self.lifted = False
        self.emulated = False
        self.refusal = refusal
        for tally in tallies:
            self._add(tally, about_cuda)

    def _add(self, tally: Tally, about_cuda: bool) -> None:
        self.lifted |= bool(tally.lifted)
        self.emulated |= tally.emulated
        if about_cuda and tally.outcome == Outcome.PASS and tally.device != GPU:
            self.cpu_passes += tally.count
        elif tally.is_measurement:
            self.measurements += tally.count
        else:
            counts = self.installs if tally.route == ENV else self.checks
            counts[tally.outcome] += tally.count
            for question, outcome in answers(tally.route, tally.outcome):
                self.answers[question][outcome] += tally.count

    @classmethod
    def of_question(cls, tallies: Iterable[Tally], question: str) -> "Sum":
        """Only what the rows say to one of QUESTIONS."""
        whole = cls(tallies)
        part = cls([])
        part.checks = whole.answers[question]
        return part

    def _rule(self) -> tuple[str, str]:
        counts = {
            "failed": failures(self.checks),
            "passed": self.checks[Outcome.PASS],
            "total": self.checks.total(),
            "failedInstalls": failures(self.installs),
            "installs": self.installs.total(),
            "cpuPasses": self.cpu_passes,
            "measurements": self.measurements,
        }
        texts = {name: f"{count:,}" for name, count in counts.items() if count}
        texts["reason"] = reason_among(self.checks + self.installs)
        texts["refusal"] = self.refusal.words if self.refusal else ""
        _, state, words = next(rule for rule in RULES if all(map(texts.get, rule[0])))
        return state, words.format_map(texts)

    @property
    def state(self) -> str:
        """`fail`, `refused`, `pass`, `partial` (passes and gaps), or `gap` if nothing ran."""
        return self._rule()[0]

    @property
    def words(self) -> str:
        return self._rule()[1]

    @property
    def caption(self) -> str:
        state, words = self._rule()
        return f"{SIGNS[state]} {words}"

    @property
    def shade(self) -> str:
        failed = failures(self.checks) + failures(self.installs)
        if not failed:
            return self.state
        share = failed / (failed + self.checks[Outcome.PASS])
        return next(shade for least, shade in SHADES if share >= least)

    @property
    def marks(self) -> str:
        return ("*" if self.lifted else "") + ("†" if self.emulated else "")
