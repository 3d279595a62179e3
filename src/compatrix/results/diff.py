"""What changed between two sets of rows."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from compatrix.model.causes import cause_signature
from compatrix.model.keys import CheckKey
from compatrix.model.pairs import Meaning, pair_up, shortfall
from compatrix.model.row import Outdated, Row, case_version
from compatrix.results.rowset import RowSet
from compatrix.results.staleness import Staleness
from compatrix.results.successors import Axes, predecessors

#: Each kind of change with its heading, the most urgent first.
KINDS: dict[str, str] = {
    Meaning.REGRESSION: "Regressions",
    Meaning.FIX: "Fixes",
    Meaning.FLAKY: "Flaky",
    Meaning.CHANGED: "Failing in another way",
    Meaning.NEW: "New",
    Meaning.LOST: "No longer run",
}

#: A version before and after; None where the package was absent.
Move = tuple[str | None, str | None]


@dataclass(frozen=True)
class Change:
    """One check whose verdict differs. After an upgrade the two rows have different cells."""

    kind: Meaning
    before: Row | None
    after: Row | None
    #: The earlier passes that this failure now keeps from running.
    stops: Sequence[Row] = ()

    @property
    def rows_concerned(self) -> list[Row]:
        """A selection that has any of these has the change. One by version fits one side only."""
        return [row for row in (self.before, self.after, *self.stops) if row]

    @property
    def row(self) -> Row:
        row = self.after or self.before
        assert row is not None
        return row

    @property
    def outcomes(self) -> tuple[str | None, str | None]:
        before, after = self.before, self.after
        return before.outcome if before else None, after.outcome if after else None

    @property
    def cause(self) -> str | None:
        """Why it fails now; for a fix, why it failed."""
        row = self.before if self.kind is Meaning.FIX else self.after
        return shortfall(self.before, self.after) or (row.cause if row else None)

    @property
    def moved(self) -> dict[str, Move]:
        # A cell that did not solve has no packages, and that is not their removal.
        if not (self.before and self.after and self.before.packages and self.after.packages):
            return {}
        old, new = self.before, self.after
        moves = _moves(old.packages, new.packages)
        for name, (before, after) in _moves(old.builds, new.builds).items():
            if before and after and name not in moves:
                version = new.packages.get(name)
                moves[name] = f"{version} {before}", f"{version} {after}"
        return dict(sorted(moves.items()))

    @property
    def other_moved(self) -> dict[str, Move]:
        """As `moved`, in the maker or the baseline."""
        old, new = self.before, self.after
        if not (old and new and old.other_packages and new.other_packages):
            return {}
        return _moves(old.other_packages, new.other_packages)

    @property
    def also_changed(self) -> list[str]:
        """The suspects other than packages."""
        old, new = self.before, self.after
        if not (old and new and old.execution and new.execution):
            return []
        pairs: dict[str, tuple[object, object]] = {
            "case": (case_version(old.case_hash), case_version(new.case_hash)),
            "machine": ((old.machine, old.execution), (new.machine, new.execution)),
            "patches": ([*old.patches, *old.relaxed], [*new.patches, *new.relaxed]),
        }
        # A site of an earlier format does not say how its rows were run.
        if old.origin and new.origin:
            pairs["command line"] = (old.variant, new.variant)
        return [name for name, (before, after) in pairs.items() if before != after]

    @property
    def suspects(self) -> list[str]:
        """All that differs between the two runs, in words."""
        other = "the maker's " if self.row.made_with else "the baseline's "
        texts = []
        for whose, moves in (("", self.moved), (other, self.other_moved)):
            for name, (old, new) in moves.items():
                texts.append(f"{whose}{name} {old or 'absent'} → {new or 'absent'}")
        return [*texts, *(f"the {name}" for name in self.also_changed)]

    @property
    def group(self) -> tuple[object, ...]:
        """Changes that have this in common are one finding."""
        return self.kind, self.outcomes, self.row.known, cause_signature(self.cause)

    def as_dict(self) -> dict[str, Any]:
        row = self.row
        return {
            "kind": self.kind,
            **{name: getattr(row, name) for name in ("cell", "axes", "case", "options", "route")},
            "made_with": row.made_with,
            "before": self.outcomes[0],
            "after": self.outcomes[1],
            "before_cell": self.before.cell if self.before else None,
            "cause": self.cause,
            "known": row.known,
            "moved": self.moved,
            "other_moved": self.other_moved,
            "also_changed": self.also_changed,
            "command": row.command,
        }


def _moves(old: Mapping[str, str], new: Mapping[str, str]) -> dict[str, Move]:
    names = {name for name, _ in old.items() ^ new.items()}
    return {name: (old.get(name), new.get(name)) for name in sorted(names)}


def changes_between(
    before: RowSet, after: RowSet, find_staleness: Callable[[], Staleness] | None = None
) -> Iterator[Change]:
    """The changes, cell by cell. A new cell is compared with the one whose place it took.

    `find_staleness` is called only if a cell or a maker is new. It finds those that have left the
    matrix, though `after` holds them.
    """
    old_cells, new_cells = set(before.cell_ids()), set(after.cell_ids())
    old_cells |= new_cells.intersection(before.absent_ids())
    dropped, added = sorted(old_cells - new_cells), sorted(new_cells - old_cells)
    staleness = find_staleness and functools.cache(find_staleness)
    retired: dict[str, Axes] = {}
    kept = sorted(old_cells & new_cells)
    for old, new in _side_by_side(before, kept, after, kept):
        # What has left the matrix matters only where something has come to take its place.
        if staleness and (added or not _makers_of(new) <= _makers_of(old)):
            new = list(map(staleness().mark, new))
        yield from _in_cell(old, new)
        if new and all(row.out_of_date == Outdated.CELL_REMOVED for row in new):
            retired[new[0].cell] = new[0].axes
    replaces = replaced_cells(before, after, retired)
    lost = sorted(set(dropped) - set(replaces.values()))
    earlier = [replaces.get(cell, cell) for cell in added]
    for old, new in _side_by_side(before, earlier + lost, after, added + lost):
        yield from _in_cell(old, new)


def replaced_cells(before: RowSet, after: RowSet, retired: Mapping[str, Axes]) -> dict[str, str]:
    """For each new cell, the one whose place it took: a `retired` one, or one that `after` lacks.

    Failing those, it is one that `before` lacked too, as when its shard was lost that night.
    """
    old, absent, new = set(before.cell_ids()), set(before.absent_ids()), set(after.cell_ids())
    added = sorted(new - old - absent)
    if not added or not (retired or (old | absent) - new):
        return {}
    axes = _axes_of(after, added)
    replaces = predecessors(_axes_of(before, sorted(absent - new)), axes)
    return replaces | predecessors({**retired, **_axes_of(before, sorted(old - new))}, axes)


def _side_by_side(
    before: RowSet, old_cells: list[str], after: RowSet, new_cells: list[str]
) -> Iterator[tuple[list[Row], list[Row]]]:
    old, new = before.rows_of(old_cells, logs=False), after.rows_of(new_cells, logs=False)
    return zip(old, new, strict=True)


def _axes_of(rows: RowSet, cells: list[str]) -> dict[str, Axes]:
    return {row.cell: row.axes for row in rows.first_rows(cells)}


def _in_cell(old: Sequence[Row], new: Sequence[Row]) -> Iterator[Change]:
    """A run with other flags is compared with the one whose place it took, as a new cell is."""
    for earlier, later in _matched(old, new, lambda row: row.variant.setup):
        if len({row.variant.call for row in (*earlier, *later)}) <= 1:
            yield from _in_run(earlier, later)
        else:
            yield from _by_call(earlier, later)


def _by_call(old: Sequence[Row], new: Sequence[Row]) -> Iterator[Change]:
    """Where checks ran with several command lines. The first of each stands for its check."""
    sides: dict[CheckKey, tuple[list[Row], list[Row]]] = defaultdict(lambda: ([], []))
    for side, rows in enumerate((old, new)):
        for row in rows:
            sides[row.check.whole][side].append(row)
    first_old, first_new = [], []
    others = []
    for earlier, later in sides.values():
        first, *rest = _matched(earlier, later, lambda row: row.variant.call)
        first_old += first[0]
        first_new += first[1]
        others += rest
    yield from _in_run(first_old, first_new)
    for earlier, later in others:
        yield from _in_run(earlier, later)


def _matched(
    old: Sequence[Row], new: Sequence[Row], name_of: Callable[[Row], str]
) -> list[tuple[list[Row], list[Row]]]:
    """The rows of each name on both sides. A new name takes the place of one that has gone."""
    before, after = _grouped(old, name_of), _grouped(new, name_of)
    gone = sorted(before.keys() - after.keys())
    matched = []
    for name in sorted(after):
        earlier = before.get(name) or (before[gone.pop(0)] if gone else [])
        matched.append((earlier, after[name]))
    return matched + [(before[name], []) for name in gone]


def _grouped(rows: Sequence[Row], name_of: Callable[[Row], str]) -> dict[str, list[Row]]:
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        groups[name_of(row)].append(row)
    return groups


def _in_run(old_rows: Sequence[Row], new_rows: Sequence[Row]) -> Iterator[Change]:
    old, new = ({row.check: row for row in rows} for rows in (old_rows, new_rows))
    makers = _replaced_makers(old, new)
    if not makers:
        yield from _changes(old, new)
        return
    # Several new makers may have taken one's place, so each is paired by itself.
    runs: dict[str, dict[CheckKey, Row]] = {"": {}}
    for key, row in new.items():
        if key.made_with in makers:
            own = runs.setdefault(key.made_with, {})
            own[key._replace(made_with=makers[key.made_with])] = row
        elif key.made_with not in makers.values():
            runs[""][key] = row
    for maker, later in runs.items():
        if maker:
            earlier = {key: row for key, row in old.items() if key.made_with == makers[maker]}
        else:
            earlier = {key: row for key, row in old.items() if key.made_with not in makers.values()}
        yield from _changes(earlier, later)


def _changes(old: Mapping[CheckKey, Row], new: Mapping[CheckKey, Row]) -> Iterator[Change]:
    pairs = [pair for pair in pair_up(old, new) if pair.meaning is not Meaning.SAME]
    stops: dict[CheckKey, list[Row]] = defaultdict(list)
    for pair in pairs:
        if pair.stopped_by and pair.before:
            stops[pair.stopped_by.check].append(pair.before)
    for pair in pairs:
        own = stops.get(pair.after.check, ()) if pair.after else ()
        yield Change(pair.meaning, pair.before, pair.after, own)


def _makers_of(rows: Iterable[Row]) -> set[str]:
    return {row.check.made_with for row in rows if row.made_with}


def _replaced_makers(old: Mapping[CheckKey, Row], new: Mapping[CheckKey, Row]) -> dict[str, str]:
    before = {key.made_with: row.made_with for key, row in old.items() if row.made_with}
    after = {}
    for key, row in new.items():
        if row.made_with and row.out_of_date != Outdated.MAKER_REMOVED:
            after[key.made_with] = row.made_with
    retired = {maker: axes for maker, axes in before.items() if maker not in after}
    added = {maker: axes for maker, axes in after.items() if maker not in before}
    return predecessors(retired, added)


def has_regression(changes: Iterable[Change]) -> bool:
    """A regression that a `known` entry covers is listed, and fails nothing."""
    return any(change.kind is Meaning.REGRESSION and not change.row.known for change in changes)
