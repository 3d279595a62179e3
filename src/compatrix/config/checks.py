"""Which checks a matrix runs in each cell."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from compatrix.config.suite import names_torch
from compatrix.errors import InputError, suggest
from compatrix.model.case import Case, Option
from compatrix.model.check import Check
from compatrix.model.keys import CELL_ROUTES, case_of, is_named, item_of
from compatrix.model.matrix import Matrix
from compatrix.model.route import Route
from compatrix.model.selection import Selection
from compatrix.routes import registry
from compatrix.routes.made_graph import on_made_graph


def checks_of(matrix: Matrix, selection: Selection | None = None) -> list[Check]:
    """What runs in each cell: the selected checks, and the references beneath them."""
    selection = selection or Selection()
    _require_known(matrix, selection)
    matrix = replace(matrix, makers=tuple(filter(selection.has_maker, matrix.makers)))
    checks = []
    for case in matrix.cases:
        only_items = selection.items_of(case.name)
        if only_items is None or (only_items and not case.has_items):
            continue
        routes = _routes(matrix, case, selection.routes)
        for options in filter(selection.has_options, case.option_sets()):
            for check in _checks(matrix, case, options, routes):
                checks.append(replace(check, only_items=only_items))
    is_of_the_cell = any(route in CELL_ROUTES for route in selection.routes)
    if not checks and (selection.routes or selection.options) and not is_of_the_cell:
        raise InputError("the selection matches no check; see `compatrix list --cases`")
    return checks


def _require_known(matrix: Matrix, selection: Selection) -> None:
    makers = [maker.id for maker in matrix.makers]
    for name in selection.makers:
        if name not in makers:
            raise InputError(f"--maker: no maker is named {name!r}; {suggest(name, makers)}")
    for text in selection.cases:
        name = case_of(text)
        named = []
        for case in matrix.cases:
            if is_named(case.name, (name,)):
                named.append(case)
        if not named:
            hint = suggest(name, [case.name for case in matrix.cases])
            raise InputError(f"--case: no case is named {name!r}; {hint}")
        if item_of(text) and not any(case.has_items for case in named):
            raise InputError(f"--case {text}: {name} has no items() to choose from")
    for name in selection.routes:
        if name not in CELL_ROUTES and name not in registry.by_name():
            raise InputError(f"--route: {registry.unknown(name)}")


def _checks(
    matrix: Matrix, case: Case, options: Mapping[str, Option], routes: Sequence[Route]
) -> list[Check]:
    reference = registry.of_kind(case.kind)[0]
    if _is_graph_for_makers(matrix, case):
        checks = []
        for maker in matrix.makers:
            for route in routes:
                if len(route.steps) == 1:
                    checks.append(Check(case, options, on_made_graph(route), maker))
        return checks
    if not matrix.makers or not _can_be_made_elsewhere(case):
        return [Check(case, options, route, baseline=matrix.baseline) for route in routes]
    # Each cell only loads and runs, so the reference runs in the maker.
    beneath = None if reference.uses_maker else reference
    checks = []
    for maker in matrix.makers:
        for route in routes:
            if route.uses_maker:
                checks.append(Check(case, options, route, maker, beneath))
    return checks


def _is_graph_for_makers(matrix: Matrix, case: Case) -> bool:
    """A graph that Python builds depends on onnx's version, which `made-with` can hold still."""
    return case.kind == "graph" and bool(case.source) and "onnx" in matrix.made_with


def _can_be_made_elsewhere(case: Case) -> bool:
    return any(route.uses_maker for route in registry.of_kind(case.kind))


def _routes(matrix: Matrix, case: Case, only: Sequence[str]) -> list[Route]:
    """The reference, and then the others that are wanted."""
    reference, *others = registry.of_kind(case.kind)
    chosen = []
    for route in others:
        if _is_wanted(route, matrix, case, only):
            chosen.append(route)
    if only and not chosen and reference.name not in only:
        return []
    return [reference, *chosen]


def _is_wanted(route: Route, matrix: Matrix, case: Case, only: Sequence[str]) -> bool:
    if route.uses_baseline and route.default:
        # The matrix's `baseline` key asks for it, whatever `routes` says.
        return bool(matrix.baseline) and (not only or route.name in only)
    if route.uses_baseline and not matrix.baseline:
        return False
    asked = only or matrix.routes
    if case.header.routes and route.name not in case.header.routes:
        return False
    if asked:
        return route.name in asked
    if not route.default:
        return route.name in case.header.routes
    # Unless it is asked for by name, a route does not bring torch to a matrix without it.
    return "torch" not in route.needs or case.needs_torch or names_torch(matrix)
