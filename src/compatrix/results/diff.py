"""What changed between two sets of rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from compatrix.model.outcome import FAILURES
from compatrix.model.row import Row
from compatrix.results.merge import NO_VERDICT, merge
from compatrix.results.summary import cause_signature

#: Each kind of change with its heading, the most urgent first.
KINDS = {
    "regression": "Regressions",
    "fix": "Fixes",
    "flaky": "Flaky",
    "changed": "Failing in another way",
    "new": "New",
    "lost": "No longer run",
}
#: A verdict against the check. What is `blocked` has its verdict in the row that blocks it.
_AGAINST = (*FAILURES, "conflict", "unavailable")

#: A version before and after; None where the package was absent.
Move = tuple[str | None, str | None]


@dataclass(frozen=True)
class Change:
    kind: str
    before: Row | None
    after: Row | None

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
        row = self.before if self.kind == "fix" else self.after
        return row.cause if row else None

    @property
    def moved(self) -> dict[str, Move]:
        # A cell that did not solve has no packages, and that is not their removal.
        if not (self.before and self.after and self.before.packages and self.after.packages):
            return {}
        old, new = self.before, self.after
        moves: dict[str, Move] = {}
        for name in sorted(old.packages.keys() | new.packages.keys()):
            move = old.packages.get(name), new.packages.get(name)
            if move[0] != move[1]:
                moves[name] = move
            elif name in old.builds and new.builds.get(name, old.builds[name]) != old.builds[name]:
                moves[name] = f"{move[0]} {old.builds[name]}", f"{move[1]} {new.builds[name]}"
        return moves

    @property
    def also_changed(self) -> list[str]:
        """The suspects other than packages."""
        old, new = self.before, self.after
        if not (old and new and old.execution and new.execution):
            return []
        pairs = {
            "case": (old.case_hash, new.case_hash),
            "machine": ((old.machine, old.execution), (new.machine, new.execution)),
            "patches": ([*old.patches, *old.relaxed], [*new.patches, *new.relaxed]),
        }
        return [name for name, (before, after) in pairs.items() if before != after]

    def as_dict(self) -> dict[str, Any]:
        row = self.row
        return {
            "kind": self.kind,
            **{name: getattr(row, name) for name in ("cell", "axes", "case", "options", "route")},
            **dict(zip(("before", "after"), self.outcomes, strict=True)),
            "cause": self.cause,
            "known": row.known,
            "moved": self.moved,
            "also_changed": self.also_changed,
            "command": row.command,
        }


def diff(before: Iterable[Row], after: Iterable[Row]) -> list[Change]:
    old = {row.key: row for row in merge(before)}
    # A check that dies as a whole has a row of another key than its items had.
    passed = {key.whole: row for key, row in old.items() if row.outcome == "pass"}
    changes = []
    for row in merge(after):
        earlier = old.pop(row.key, None) or passed.get(row.key)
        if kind := _kind(earlier, row):
            changes.append(Change(kind, earlier, row))
    changes += [Change("lost", row, None) for row in old.values() if _has_verdict(row)]
    order = list(KINDS)
    return sorted(changes, key=lambda change: order.index(change.kind))


def _has_verdict(row: Row) -> bool:
    return row.outcome == "pass" or row.outcome in _AGAINST


def _kind(old: Row | None, new: Row) -> str | None:
    if old is None:
        return None if new.outcome in NO_VERDICT else "new"
    if not _has_verdict(new):
        return "lost" if _has_verdict(old) else None
    if not _has_verdict(old):
        return "new"
    if old.outcome == new.outcome:
        same = not new.failed or cause_signature(old.cause) == cause_signature(new.cause)
        return None if same or new.outcome == "flaky" else "changed"
    # One run of a flaky check proves neither a fix nor a regression.
    if "flaky" in (old.outcome, new.outcome):
        return "flaky"
    if old.outcome == "pass":
        return "regression"
    return "fix" if new.outcome == "pass" else "changed"


def has_regression(changes: Iterable[Change]) -> bool:
    """A regression that a `known` entry covers is listed, and fails nothing."""
    return any(change.kind == "regression" and not change.row.known for change in changes)


def grouped(changes: Iterable[Change]) -> list[list[Change]]:
    """One release that breaks forty checks is one finding. The order of the kinds is kept."""
    groups: dict[tuple[object, ...], list[Change]] = defaultdict(list)
    for change in changes:
        cause = cause_signature(change.cause)
        groups[change.kind, change.outcomes, change.row.known, cause].append(change)
    return list(groups.values())


def suspects(group: Iterable[Change]) -> list[str]:
    """What moved under these changes, the most widely shared first."""
    counts: dict[str, int] = defaultdict(int)
    for change in group:
        for text in (*_moves(change.moved), *(f"the {name}" for name in change.also_changed)):
            counts[text] += 1
    return sorted(counts, key=lambda text: -counts[text])


def _moves(moved: Mapping[str, Move]) -> list[str]:
    return [f"{name} {old or 'absent'} → {new or 'absent'}" for name, (old, new) in moved.items()]
