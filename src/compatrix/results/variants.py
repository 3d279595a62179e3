"""Showing the variants of a check side by side, in tables that have one place for each check."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from compatrix.model.keys import COMMAND, CheckKey, Variant
from compatrix.model.origin import Origin
from compatrix.model.row import Row
from compatrix.results.outline import Outline, Passes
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
    if _have_one_variant(rows):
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


def _variants_of(rows: Sequence[Row]) -> set[tuple[Variant, Variant]]:
    """What their origins would change of a command, and of a baseline."""
    variants = set()
    # Rows share their origin, and it is slow to compare.
    for origin in {id(row.origin): row.origin or _NO_FLAGS for row in rows}.values():
        variants.add((origin.variant_of(COMMAND), origin.variant_of("baseline")))
    return variants


def _have_one_variant(rows: Sequence[Row]) -> bool:
    variants = _variants_of(rows)
    return len(variants) <= 1 and not any(command.setup for command, _ in variants)


def have_one_call(rows: Sequence[Row]) -> bool:
    """Whether `told_apart` renames no check with one of their origins, though it may a cell."""
    return len({(command.call, baseline.call) for command, baseline in _variants_of(rows)}) <= 1


def as_cells(outline: Outline, *, always: bool = False) -> list[Outline]:
    """`told_apart`, for each cell that is shown. With passes, the rows must `have_one_call`."""
    if _have_one_variant(outline.rows):
        return [outline] if outline.rows else []
    renamed = dict(zip(map(id, outline.rows), told_apart(outline.rows, always=always), strict=True))
    rows: dict[str, list[Row]] = defaultdict(list)
    passes: dict[str, list[Passes]] = defaultdict(list)
    for row in renamed.values():
        rows[row.cell].append(row)
    for some in outline.passes:
        row = renamed[id(some.row)]
        passes[row.cell].append(some._replace(row=row))
    return [Outline(rows[cell], passes[cell]) for cell in sorted(rows)]


def _short(text: str) -> str:
    if len(text) <= _MAX_SHOWN:
        return text
    return f"{text[: _MAX_SHOWN - 8]}… {digest(text)[:6]}"
