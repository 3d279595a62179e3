"""Showing the variants of a check side by side, in tables that have one place for each check."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from compatrix.model.keys import COMMAND, CheckKey, Variant
from compatrix.model.origin import Origin
from compatrix.model.row import Row
from compatrix.system.hashing import digest

#: The axis, and the option, that a table shows for a variant. No stored row has it.
RUN_WITH = "run with"
_MAX_SHOWN = 48
_NO_FLAGS = Origin()


def told_apart(rows: Sequence[Row], *, always: bool = False) -> list[Row]:
    """One cell's rows in their order, renamed so that no two have one cell and one check.

    Each setup becomes a cell of its own, if there are several or with `always`. A case that ran
    with several command lines gets each as an option.
    """
    if have_one_variant(rows):
        return list(rows)
    variants = [row.variant for row in rows]
    distinct = set(variants)
    setups = {variant.setup for variant in distinct}
    by_setup = len(setups) > 1 or (always and any(setups))
    if not by_setup and len(distinct) <= 1:
        return list(rows)
    of_check: dict[tuple[str, CheckKey], set[Variant]] = defaultdict(set)
    for row, variant in zip(rows, variants, strict=True):
        of_check[variant.setup, row.check.whole].add(variant)
    shown = []
    for row, variant in zip(rows, variants, strict=True):
        if variant.call and len(of_check[variant.setup, row.check.whole]) > 1:
            row = replace(row, options={**row.options, RUN_WITH: _short(variant.call)})
        if by_setup and variant.setup:
            setup = _short(variant.setup)
            row = replace(row, cell=f"{row.cell} {setup}", axes={**row.axes, RUN_WITH: setup})
        shown.append(row)
    return shown


def have_one_variant(rows: Sequence[Row]) -> bool:
    """Whether no check with one of their origins, on whichever route, needs telling apart."""
    variants = set()
    # Rows share their origin, and it is slow to compare.
    for origin in {id(row.origin): row.origin or _NO_FLAGS for row in rows}.values():
        variants.add((origin.variant_of(COMMAND), origin.variant_of("baseline")))
    return len(variants) <= 1 and not any(command.setup for command, _ in variants)


def as_cells(rows: Sequence[Row], *, always: bool = False) -> list[list[Row]]:
    """`told_apart`, in a list for each cell that is shown."""
    cells: dict[str, list[Row]] = defaultdict(list)
    for row in told_apart(rows, always=always):
        cells[row.cell].append(row)
    return [cells[name] for name in sorted(cells)]


def _short(text: str) -> str:
    if len(text) <= _MAX_SHOWN:
        return text
    return f"{text[: _MAX_SHOWN - 8]}… {digest(text)[:6]}"
