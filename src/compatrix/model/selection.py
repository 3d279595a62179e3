"""What `--only`, `--cell`, `--case`, `--route`, `--option` and `--maker` select.

The runner asks it about cells and checks, and the commands that read rows about rows.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from compatrix.model.case import as_text
from compatrix.model.cell import Cell
from compatrix.model.keys import case_of, is_named, item_of
from compatrix.model.outcome import Outcome
from compatrix.model.row import Row
from compatrix.model.selector import Selector


@dataclass(frozen=True)
class Selection:
    """A field that is empty selects everything."""

    only: Selector = field(default_factory=Selector)
    cells: tuple[str, ...] = ()
    #: `NAME` or `NAME::ITEM`, in both of which `*` is any text.
    cases: tuple[str, ...] = ()
    routes: tuple[str, ...] = ()
    options: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    makers: tuple[str, ...] = ()

    @property
    def narrows(self) -> bool:
        return self != Selection()

    def has_cell(self, cell: Cell, solved: Mapping[str, str] | None = None) -> bool:
        if self.cells and cell.id not in self.cells:
            return False
        return self.only.matches(cell.axes, solved)

    def items_of(self, case: str) -> tuple[str, ...] | None:
        """The patterns of the case's items. Empty for all of them; None if it is not selected."""
        patterns = []
        for text in self.cases:
            if is_named(case, (case_of(text),)):
                patterns.append(item_of(text))
        if self.cases and not patterns:
            return None
        # The case's own name asks for all of it.
        return tuple(patterns) if all(patterns) else ()

    def has_options(self, options: Mapping[str, object]) -> bool:
        for name, values in self.options.items():
            # The flag's value was split at commas, and an option's own value may hold one.
            text = as_text(options.get(name))
            # A table shows a flag as Python does.
            if isinstance(options.get(name), bool) and str(options[name]) in values:
                continue
            if text not in values and tuple(map(str.strip, text.split(","))) != values:
                return False
        return True

    def has_maker(self, maker: Cell | None) -> bool:
        return not self.makers or (maker is not None and maker.id in self.makers)

    def has_row(self, row: Row) -> bool:
        if self.routes and row.route not in self.routes:
            return False
        if self.cases and not self._has_case(row):
            return False
        if self.makers and not self.has_maker(Cell.of(row.made_with) if row.made_with else None):
            return False
        return self.has_options(row.options) and self.has_cell(
            Cell(row.cell, row.axes), row.packages
        )

    def rows(self, rows: Iterable[Row]) -> Iterator[Row]:
        if self.narrows:
            return filter(self.has_row, rows)
        return iter(rows)

    def _has_case(self, row: Row) -> bool:
        patterns = self.items_of(case_of(row.case)) if row.case else None
        if not patterns:
            return patterns is not None
        if item_of(row.case):
            return is_named(item_of(row.case), patterns)
        # What befell the case as a whole befell the items that are asked for. A script has none.
        return row.outcome != Outcome.PASS and row.route != "script"
