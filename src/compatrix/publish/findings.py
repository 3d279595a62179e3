"""Which check ended how in which place, and what did not pass, by its root cause.

One broken import is one finding, not forty. The terminal, Markdown and the site take all their
counts and findings from here. A set of places is an int with a bit for each, so that a million
rows need little memory.
"""

import functools
import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from compatrix.model.causes import cause_signature
from compatrix.model.keys import ENV, LINK, CheckKey
from compatrix.model.outcome import FAILURES, OUTCOMES, Outcome
from compatrix.model.row import EXPECTED_OUTVOTED, GONE, Row
from compatrix.publish.causes import first_number, root_of, summed_up, wrongness
from compatrix.publish.words import LINKS, without_label, word
from compatrix.results.agreement import Agreement
from compatrix.results.dependence import MAKER, Versions
from compatrix.results.facts import FACT_CASES, LIMITS_CASE, Facts, facts_of
from compatrix.results.operators import operator_of
from compatrix.results.outline import Checks, Outline
from compatrix.results.staleness import REASONS

# A row that one of these blocked is the only sign of its trouble.
_OTHER_ENVIRONMENTS = ("baseline", "maker")
#: `Opset 22` and `Opset 23` are two findings. More such numbers than this are one, with a span.
_MAX_APART = 16
_ONE = re.compile("1")

Sort = TypeVar("Sort")


@dataclass(eq=False, slots=True)
class Place:
    """Where checks ran: a cell, with one maker and one set of installed packages."""

    number: int
    cell: str
    #: The cell's axes as they are shown, and the maker.
    axes: Versions
    packages: Versions
    #: The maker's axes as they were written, and its packages.
    made_with: Versions
    maker_packages: Versions
    #: The patches and packages whose pins were lifted.
    lifted: list[str]
    gpu: str | None
    #: None if nothing was started here.
    execution: str | None = None

    @property
    def bit(self) -> int:
        return 1 << self.number

    @property
    def maker(self) -> str:
        return self.axes.get(MAKER, "")

    @property
    def emulated(self) -> bool:
        return self.execution == "emulated"

    def version_of(self, name: str) -> str | None:
        """Whether the cell names it, or the solver chose it."""
        return self.axes.get(name) or without_label(self.packages.get(name, "")) or None


@dataclass(eq=False, slots=True)
class Check:
    """A case or an item along one route, in every cell and from every maker."""

    number: int
    key: CheckKey
    case: str | None
    options: Mapping[str, Any]
    label: str
    route: str
    #: The places in which it has a row, has a verdict, and passed.
    present: int = 0
    ran: int = 0
    passed: int = 0

    @property
    def measures(self) -> bool:
        """Its pass says that limits were found, and not that the versions work together."""
        return self.case == LIMITS_CASE

    def add_passes(self, places: int) -> None:
        self.present |= places
        self.ran |= places
        self.passed |= places


class Kind(NamedTuple):
    """What all the rows of a finding share, besides their words."""

    known: bool
    outcome: Outcome
    word: str
    #: Wrong numbers read alike whatever made them, so there the operator or case is part of it.
    subject: str = ""
    #: Whether it only follows from another row's trouble.
    follows: bool = False
    #: Whether a second implementation agrees with it, against the test's stored outputs.
    disputed: bool = False


_PASSED = Kind(False, Outcome.PASS, str(Outcome.PASS))
_LINKED = Kind(False, Outcome.PASS, LINKS)


@dataclass(eq=False)
class Finding:
    """Rows with one root cause. Its parts are findings too, each with numbers of its own."""

    kind: Kind
    causes: dict[str, None] = field(default_factory=dict)
    #: For each check, the places in which it ended so.
    checks: dict[Check, int] = field(default_factory=dict)
    parts: list["Finding"] = field(default_factory=list)

    @property
    def cause(self) -> str:
        return summed_up(self.causes, decimals=self.kind.outcome == Outcome.MISMATCH)

    @property
    def places(self) -> int:
        return union(self.checks.values())

    @property
    def count(self) -> int:
        return sum(map(int.bit_count, self.checks.values()))

    @property
    def wrongness(self) -> float:
        if self.kind.outcome != Outcome.MISMATCH or self.kind.disputed:
            return 0.0
        return max(map(wrongness, self.causes))


def union(sets: Iterable[int]) -> int:
    return functools.reduce(operator.or_, sets, 0)


def as_of_today(rows: Iterable[Row]) -> list[Row]:
    """A check that has left the matrix is left out. One that is due to run again has not run."""
    current = []
    for row in rows:
        if not row.out_of_date:
            current.append(row)
        elif row.out_of_date not in GONE:
            cause = f"out of date: {REASONS[row.out_of_date]}"
            withdrawn = replace(row, outcome=Outcome.NOT_RUN, cause=cause, known=False, log="")
            current.append(replace(withdrawn, execution=None, stage=None, metrics={}, witness=None))
    return current


class Findings:
    """Takes rows one cell at a time. Its checks have all their passes once it is asked."""

    def __init__(self) -> None:
        self.places: list[Place] = []
        self.checks: dict[CheckKey, Check] = {}
        #: The checks of each group of passes that came in outline.
        self.groups: dict[Checks, list[Check]] = {}
        self.agreement = Agreement()
        self._parts: dict[tuple[Kind, str], Finding] = {}
        self._fact_rows: list[Row] = []
        #: Where each row is that `agreement` may hold against another.
        self._sketched: dict[tuple[str, CheckKey], tuple[Check, Place]] = {}
        #: For each of those groups, the places in which it passed.
        self._passes: dict[Checks, int] = defaultdict(int)
        #: The places of the cell that was added last, each after what tells it from the others.
        self._latest: list[tuple[object, Place]] = []
        self._axes: Versions = {}

    def add(self, outline: Outline, axes: Versions) -> list[tuple[Place, Check, Finding | None]]:
        """A cell `as_of_today`, whose axes are shown as `axes`.

        Returns each row's place and check, and the part of a finding that it is in.
        """
        self._latest, self._axes = [], axes
        env_causes = {row.cause for row in outline.rows if row.route == ENV and row.cause}
        entries = []
        for row in outline.rows:
            place, check, part = self.place_of(row), self._check(row), None
            place.execution = place.execution or row.execution
            bit = place.bit
            if row.outcome == Outcome.PASS:
                check.add_passes(bit)
            else:
                part = self._part(row, env_causes)
                part.checks[check] = part.checks.get(check, 0) | bit
                check.present |= bit
                if row.failed:
                    check.ran |= bit
            if row.sketch:
                self._sketched[row.cell, row.check] = check, place
            if row.case in FACT_CASES:
                self._fact_rows.append(replace(row, log=""))
            entries.append((place, check, part))
        self.agreement.add(outline.rows)
        for passes in outline.passes:
            if passes.checks not in self.groups:
                self.groups[passes.checks] = list(map(self._check, passes.checks.others))
            self._passes[passes.checks] |= self.place_of(passes.row).bit
            if self.agreement:
                self.agreement.add(passes.checks.others, passes.row.cell)
        return entries

    def place_of(self, row: Row) -> Place:
        """For a row of the cell that was added last."""
        maker = (row.made_with, row.other_packages) if row.made_with else ({}, {})
        # Rows share their mappings, which are so far quicker to compare than to hash.
        setting = (row.packages, *maker, row.lifted, row.gpu)
        for known, place in self._latest:
            if known == setting:
                return place
        axes = {**self._axes, MAKER: row.maker} if row.maker else self._axes
        place = Place(len(self.places), row.cell, axes, *setting)
        self.places.append(place)
        self._latest.append((setting, place))
        return place

    def _check(self, row: Row) -> Check:
        key = CheckKey.of(row.case, row.options, row.route)
        if key not in self.checks:
            number = len(self.checks)
            self.checks[key] = Check(number, key, row.case, row.options, row.label, row.route)
        return self.checks[key]

    def _part(self, row: Row, env_causes: set[str]) -> Finding:
        subject = ""
        if row.outcome == Outcome.MISMATCH:
            subject = operator_of(row.case) or row.case or ""
        blocked = bool(row.blocked_by) and row.blocked_by not in _OTHER_ENVIRONMENTS
        follows = blocked or (row.route != ENV and row.cause in env_causes)
        disputed = EXPECTED_OUTVOTED in row.metrics
        kind = Kind(row.known, row.outcome, word(row), subject, follows, disputed)
        root = root_of(row.cause or "")
        key = kind, cause_signature(root) if subject else root
        if key not in self._parts:
            self._parts[key] = Finding(kind)
        self._parts[key].causes[row.cause or ""] = None
        return self._parts[key]

    def _add_passes(self) -> None:
        while self._passes:
            group, places = self._passes.popitem()
            for check in self.groups[group]:
                check.add_passes(places)

    def disagreeing(self) -> dict[Check, int]:
        """For each check, the places in which it passed, though other cells contradict it."""
        places: dict[Check, int] = defaultdict(int)
        for row in self.agreement.disagreeing():
            check, place = self._sketched[row.cell, row.check]
            places[check] |= place.bit
        return dict(places)

    def endings(self) -> Iterator[tuple[Check, Kind, int]]:
        """Every row: each check with each way in which it ended, and the places where it did."""
        self._add_passes()
        for check in self.checks.values():
            if check.passed:
                yield check, _LINKED if check.route == LINK else _PASSED, check.passed
        for part in self._parts.values():
            for check, places in part.checks.items():
                yield check, part.kind, places

    def spread(self, alike: Mapping[tuple[Sort, int], int]) -> dict[Place, dict[Sort, int]]:
        """From counts by a sort of row and a set of places, to each place's count of each sort."""
        counts: dict[Place, dict[Sort, int]] = {place: {} for place in self.places}
        for (sort, places), count in alike.items():
            for own in map(counts.__getitem__, self.places_in(places)):
                own[sort] = own.get(sort, 0) + count
        return counts

    def places_in(self, places: int) -> list[Place]:
        return [self.places[bit.start()] for bit in _ONE.finditer(f"{places:b}"[::-1])]

    def places_by(self, sort_of: Callable[[Place], Sort]) -> dict[Sort, int]:
        found: dict[Sort, int] = defaultdict(int)
        for place in self.places:
            found[sort_of(place)] |= place.bit
        return found

    def places_with_root_of(self, finding: Finding) -> int:
        """Whatever the check and the outcome."""
        roots = set(map(root_of, finding.causes))
        return union(part.places for (_, root), part in self._parts.items() if root in roots)

    @functools.cached_property
    def facts(self) -> Facts:
        return facts_of(self._fact_rows)

    @functools.cached_property
    def wholes(self) -> list[Finding]:
        """Unexpected failures come first: wrong numbers by how wrong, and errors by how common."""
        self._add_passes()
        alike: dict[object, list[tuple[str, Finding]]] = defaultdict(list)
        for (kind, root), part in self._parts.items():
            number = "" if kind.subject else first_number(root)
            alike[kind, cause_signature(root)].append((number, part))
        findings: list[Finding] = []
        for numbered in alike.values():
            is_split = len({number for number, _ in numbered}) <= _MAX_APART
            groups: dict[str, list[Finding]] = defaultdict(list)
            for number, part in numbered:
                groups[number if is_split else ""].append(part)
            findings += map(_joined, groups.values())
        return sorted(findings, key=_urgency)


def _joined(parts: list[Finding]) -> Finding:
    if len(parts) == 1:
        return parts[0]
    whole = Finding(parts[0].kind, parts=parts)
    for part in parts:
        whole.causes.update(part.causes)
        for check, places in part.checks.items():
            whole.checks[check] = whole.checks.get(check, 0) | places
    return whole


def _urgency(finding: Finding) -> tuple[object, ...]:
    kind = finding.kind
    order = -1 if kind.outcome in FAILURES else OUTCOMES.index(kind.outcome)
    is_error = kind.outcome != Outcome.MISMATCH
    size = -finding.wrongness, -finding.count
    return kind.known, order, is_error, *size, min(finding.causes), kind
