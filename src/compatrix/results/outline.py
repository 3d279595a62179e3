"""A cell, with few of its rows built. Most rows pass, and the same checks pass in many cells."""

import functools
import operator
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

from compatrix.model.keys import COMMAND, LINK, CheckKey, case_of
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.results import codec
from compatrix.results.counting import by_whole_check
from compatrix.results.facts import FACT_CASES

#: `is_plain_pass` in SQL.
IS_PLAIN_PASS = f"""
    sketch IS NULL AND route <> '{LINK}' AND outcome = '{Outcome.PASS}' AND out_of_date IS NULL
    AND coalesce("case", '') NOT IN {FACT_CASES}
"""


def is_plain_pass(row: Row) -> bool:
    """Whether a table needs to know only which check it is, and where it ran."""
    if row.sketch or row.route == LINK:
        return False
    return row.outcome == Outcome.PASS and not row.out_of_date and row.case not in FACT_CASES


class Kind(NamedTuple):
    """Which check ended how."""

    key: CheckKey
    #: It does not say where it ran, and has no body.
    row: Row
    #: Those of `codec.KIND`.
    values: tuple[Any, ...]


class Checks:
    """The kinds of some plain passes, by their keys. Many cells share one such object."""

    def __init__(self, kinds: Sequence[Kind]) -> None:
        keys = [kind.key for kind in kinds]
        #: Where each was among the kinds that were given.
        self.order = sorted(range(len(keys)), key=keys.__getitem__)
        #: The first has a row of its own in each cell, and the rest is of the others.
        self.first, *self.other_kinds = map(kinds.__getitem__, self.order)
        self.others: Sequence[Row] = [kind.row for kind in self.other_kinds]

    @functools.cached_property
    def versions(self) -> set[tuple[str, str | None, bool]]:
        """The cases of `others`, each with its hash and whether it is a command."""
        return {(case_of(row.case), row.case_hash, row.route == COMMAND) for row in self.others}

    @functools.cached_property
    def wholes(self) -> dict[CheckKey, Mapping[str, Any]]:
        """The whole checks of `others`, each with its options."""
        return {check: own[0].options for (check, _), own in by_whole_check(self.others).items()}

    @functools.cached_property
    def samples(self) -> list[Row]:
        """One of `others` for each route."""
        return list({row.route: row for row in self.others}.values())


class Kinds:
    """Builds each kind, and each set of them, once. `text_of` gives a kind's JSON by its number."""

    def __init__(self, text_of: Callable[[int], bytes]) -> None:
        self._text_of = text_of
        self.one = functools.lru_cache(2**16)(self._one)
        #: From numbers with commas between them.
        self.checks = functools.lru_cache(256)(self._checks)

    def _one(self, number: int) -> Kind:
        row = codec.decode_line(self._text_of(number))
        return Kind(row.check, row, codec.kind_of(row))

    def _checks(self, numbers: str) -> Checks:
        return Checks(list(map(self.one, map(int, numbers.split(",")))))


class Passes(NamedTuple):
    """The row of the first of some checks, whose others passed just where it did."""

    row: Row
    checks: Checks
    #: Only for a site: the fields of `codec.OWN` of each of the others, as a JSON object.
    own: Sequence[bytes] = ()
    #: Likewise: the first and last day on which they ran, and their stack's number in their table.
    days: Collection[str] = ()
    number: int = 0

    @classmethod
    def of(
        cls, stack: Sequence[Any], checks: Checks, days: Collection[str] = (), number: int = 0
    ) -> "Passes":
        return cls(_row_of(stack, checks.first, b""), checks, (), days, number)

    def with_own(self, own: Sequence[bytes]) -> "Passes":
        """`own` is in the order in which the kinds were given."""
        first, *others = map(own.__getitem__, self.checks.order)
        row = _row_of(codec.stack_of(self.row), self.checks.first, first)
        return self._replace(row=row, own=others)

    def rows(self) -> list[Row]:
        """Those of the others."""
        stack, kinds = codec.stack_of(self.row), self.checks.other_kinds
        own = self.own or [b""] * len(kinds)
        return [_row_of(stack, kind, text) for kind, text in zip(kinds, own, strict=True)]


def _row_of(stack: Sequence[Any], kind: Kind, own: bytes) -> Row:
    values = codec.decode_own(own) if own else codec.own_of(kind.row)
    return codec.assembled(*stack, *kind.values, *values)


class Outline(NamedTuple):
    """Of one cell."""

    #: In the order of their keys.
    rows: Sequence[Row]
    #: The row of each is among `rows`.
    passes: Sequence[Passes] = ()

    @classmethod
    def of(cls, rows: list[Row], passes: list[Passes]) -> "Outline":
        """`rows` are those that are not among the passes."""
        if len(passes) > 1:
            passes.sort(key=lambda some: some.checks.first.key)
        return cls(_by_key(rows + [some.row for some in passes]), passes)

    @property
    def size(self) -> int:
        return len(self.rows) + sum(len(some.checks.others) for some in self.passes)

    def in_full(self) -> "Outline":
        rows = list(self.rows)
        for some in self.passes:
            rows += some.rows()
        return Outline(_by_key(rows)) if self.passes else self


def _by_key(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=operator.attrgetter("check", "variant"))
