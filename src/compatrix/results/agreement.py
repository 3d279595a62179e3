"""Which cells give the same outputs for a check, by the sketches in their rows.

No row says so, as a row is about one cell. It is worked out wherever rows are shown together.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from compatrix.model.ending import Checked
from compatrix.model.keys import CheckKey, item_of
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.model.sketch import CAUSE, Output, Sketch, View, read_sketch
from compatrix.routes import registry

#: Two sound runtimes measure about the same rounding, to within this factor.
_MOST_UNEVEN = 10


class Gap(NamedTuple):
    """How far apart two cells are in one output."""

    #: Whether that is more than its tolerance and its rounding explain.
    is_beyond: bool
    #: The distance over the output's norm. Infinite if the two cannot be lined up.
    share: float
    #: The same for what rounding alone does.
    rounding: float
    output: str
    shapes: tuple[tuple[int, ...], ...] = ()
    #: Whether it is beyond that only in values which are too small to show in `share`.
    is_in_small_values: bool = False


_NO_GAP = Gap(False, 0.0, 0.0, "")


@dataclass(frozen=True)
class Group:
    """Cells that agree, each with some other of them."""

    rows: Sequence[Row]
    #: From the first group, between the two cells that are nearest.
    gap: Gap | None
    #: What a second opinion said of every one of them, if it said the same.
    opinion: Outcome | None
    #: Whether `known` covers every one of them.
    known: bool


@dataclass(frozen=True)
class Split:
    """One check over the cells in which it ran on the same inputs. The largest group is first."""

    groups: Sequence[Group]
    #: The widest gap between two cells of one group.
    spread: Gap

    @property
    def row(self) -> Row:
        return self.groups[0].rows[0]

    @property
    def outvoted(self) -> list[Group]:
        """Those that a witness decides against. Their own rows say so."""
        if all(group.opinion is not Outcome.PASS for group in self.groups):
            return []
        return [group for group in self.groups if group.opinion is Outcome.MISMATCH]

    @property
    def is_failure(self) -> bool:
        return len(self.groups) - len(self.outvoted) > 1

    @property
    def known(self) -> bool:
        """Whether the cells that nothing covers all agree."""
        outvoted = self.outvoted
        return sum(not one.known and one not in outvoted for one in self.groups) < 2


class _Seen(NamedTuple):
    """Outputs that one or more cells gave to the last bit."""

    outputs: Mapping[str, Output]
    #: The sketch of their reference route, which has measured the rounding.
    reference: Mapping[str, Output]
    rows: list[Row]


class Agreement:
    """Takes rows in any order, and keeps those that have a sketch."""

    def __init__(self, rows: Iterable[Row] = ()) -> None:
        self._sketched: dict[tuple[str, CheckKey], tuple[Row, Sketch]] = {}
        self._opinions: dict[tuple[str, CheckKey], Outcome] = {}
        self.add(rows)

    def add(self, rows: Iterable[Row], cell: str = "") -> None:
        """`cell` is for rows that do not say where they ran."""
        routes = registry.by_name()
        for row in rows:
            if row.out_of_date:
                continue
            sketch = read_sketch(row.sketch) if row.outcome == Outcome.PASS else None
            if sketch:
                self._sketched[row.cell, row.check] = row, sketch
            is_opinion = row.route in routes and routes[row.route].second_opinion
            if is_opinion and not item_of(row.case):
                self._opinions[cell or row.cell, _any_route(row)] = Outcome(row.outcome)

    def __bool__(self) -> bool:
        return bool(self._sketched)

    def splits(self) -> list[Split]:
        """One for each check that two cells or more ran on the same inputs."""
        found = []
        for rows in self._by_subject().values():
            if len(rows) > 1:
                found.append(self._split(rows))
        return found

    def not_compared(self) -> list[Row]:
        """A row of each check whose cells did not all have the same graph and inputs."""
        subjects = defaultdict(list)
        for (check, *_), rows in self._by_subject().items():
            subjects[check].append(rows[0])
        return [rows[0] for rows in subjects.values() if len(rows) > 1]

    def left_out(self, row: Row) -> Sequence[str]:
        """Its outputs that depend on chance."""
        return self._sketched[row.cell, row.check][1].random

    def checked(self) -> list[Checked]:
        """Its disagreements, as `ending` takes them."""
        found = []
        for split in self.splits():
            if split.is_failure:
                found.append(Checked(split.row.route, Outcome.MISMATCH, CAUSE, True, split.known))
        return found

    def disagreeing(self) -> Iterator[Row]:
        """The rows on every side of those."""
        for split in self.splits():
            if split.is_failure:
                for group in split.groups:
                    yield from group.rows

    def _by_subject(self) -> dict[tuple[CheckKey, str | None, str], list[Row]]:
        subjects = defaultdict(list)
        for cell, check in sorted(self._sketched):
            row, sketch = self._sketched[cell, check]
            subjects[check, row.case_hash, sketch.subject].append(row)
        return dict(sorted(subjects.items(), key=lambda item: item[0][0]))

    def _split(self, rows: Sequence[Row]) -> Split:
        distinct = self._distinct(rows)
        gaps = {}
        for one, other in itertools.combinations(range(len(distinct)), 2):
            gaps[one, other] = widest = max(_gaps(distinct[one], distinct[other]))
            gaps[other, one] = widest._replace(shapes=widest.shapes[::-1])
        clusters = _clusters(len(distinct), gaps)
        rows_of: dict[int, list[Row]] = defaultdict(list)
        for cluster in clusters:
            for number in cluster:
                rows_of[cluster[0]] += distinct[number].rows
        clusters.sort(key=lambda cluster: -len(rows_of[cluster[0]]))
        groups: list[Group] = []
        spread = _NO_GAP
        for cluster in clusters:
            for pair in itertools.combinations(cluster, 2):
                spread = max(spread, gaps[pair]._replace(is_beyond=False))
            gap = None
            if groups:
                gap = min(gaps[pair] for pair in itertools.product(clusters[0], cluster))
            groups.append(self._group(rows_of[cluster[0]], gap))
        return Split(groups, spread)

    def _distinct(self, rows: Sequence[Row]) -> list[_Seen]:
        """Most cells give the very same numbers, so few pairs are left to compare."""
        references = [route.name for route in registry.all_routes() if route.reference]
        seen: dict[object, _Seen] = {}
        for row in rows:
            outputs = reference = self._sketched[row.cell, row.check][1].outputs
            for route in references:
                beneath = self._sketched.get((row.cell, row.check._replace(route=route)))
                if beneath:
                    reference = beneath[1].outputs
            key = tuple(outputs.items()), tuple(reference.items())
            seen.setdefault(key, _Seen(outputs, reference, [])).rows.append(row)
        return list(seen.values())

    def _group(self, rows: Sequence[Row], gap: Gap | None) -> Group:
        opinions = {self._opinions.get((row.cell, _any_route(row))) for row in rows}
        known = all(self._sketched[row.cell, row.check][1].known for row in rows)
        return Group(rows, gap, opinions.pop() if len(opinions) == 1 else None, known)


def _clusters(count: int, gaps: Mapping[tuple[int, int], Gap]) -> list[list[int]]:
    """The numbers below `count`, each together with all that it agrees with."""
    clusters: list[list[int]] = []
    for number in range(count):
        joined, others = [number], []
        for cluster in clusters:
            if all(gaps[number, member].is_beyond for member in cluster):
                others.append(cluster)
            else:
                joined += cluster
        clusters = [*others, sorted(joined)]
    return sorted(clusters)


def _any_route(row: Row) -> CheckKey:
    return row.check._replace(route="")


def _measured(seen: _Seen, name: str) -> Output:
    own = seen.outputs[name]
    return own if own.rounding else seen.reference.get(name, own)


def _gaps(one: _Seen, other: _Seen) -> Iterator[Gap]:
    yield _NO_GAP
    for name in sorted({*one.outputs, *other.outputs}):
        if name not in one.outputs or name not in other.outputs:
            yield Gap(True, math.inf, 0.0, name)
            continue
        first, second = one.outputs[name], other.outputs[name]
        measured = [_measured(seen, name) for seen in (one, other)]
        allowed = _allowed(first, second, *measured)
        distance, norm = first.distance(second), max(first.norm, second.norm) or 1.0
        is_beyond = distance > allowed or (not allowed and first.integers != second.integers)
        in_small = not is_beyond and _differ_in_logarithms(first, second, *measured)
        rounding = min(own.rounding for own in measured) / norm
        shapes = (first.shape, second.shape) if first.shape != second.shape else ()
        yield Gap(is_beyond or in_small, distance / norm, rounding, name, shapes, in_small)


def _differ_in_logarithms(*outputs: Output) -> bool:
    """It takes what `_allowed` does."""
    for first, second, *measured in zip(*(one.logarithms for one in outputs), strict=False):
        if math.dist(first.sums, second.sums) > _allowed(first, second, *measured):
            return True
    return False


def _allowed(first: Output | View, second: Output | View, *measured: Output | View) -> float:
    least, most = sorted(own.excused for own in measured)
    # A kernel that loses digits is moved far by a nudge, and must not be its own excuse.
    return max(first.tolerance, second.tolerance, min(most, _MOST_UNEVEN * least))
