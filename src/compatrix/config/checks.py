"""Which checks a matrix runs in each cell."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from compatrix.config.suite import names_torch
from compatrix.errors import InputError, suggest
from compatrix.model.case import Case, Option, as_text
from compatrix.model.check import Check
from compatrix.model.keys import ENV, case_of, item_of
from compatrix.model.matrix import Matrix
from compatrix.model.route import Route
from compatrix.routes import registry
from compatrix.routes.made_graph import on_made_graph


def checks_of(
    matrix: Matrix,
    names: Sequence[str] = (),
    only_routes: Sequence[str] = (),
    options: Mapping[str, Sequence[str]] | None = None,
) -> list[Check]:
    """What runs in each cell, narrowed by `--case`, `--route` and `--option`."""
    _require_known(matrix, names, only_routes)
    checks = []
    for case in matrix.cases:
        items = tuple(item_of(name) for name in names if case_of(name) == case.name)
        if names and not items:
            continue
        # The case's own name asks for all of it.
        only_items = items if all(items) else ()
        routes = _routes(matrix, case, only_routes)
        for chosen in case.option_sets():
            if _has_options(chosen, options or {}):
                for check in _checks(matrix, case, chosen, routes):
                    checks.append(replace(check, only_items=only_items))
    if not checks and (only_routes or options) and ENV not in only_routes:
        raise InputError("the selection matches no check; see `compatrix list --cases`")
    return checks


def _require_known(matrix: Matrix, names: Sequence[str], routes: Sequence[str]) -> None:
    known = {case.name: case for case in matrix.cases}
    for text in names:
        name = case_of(text)
        if name not in known:
            raise InputError(f"--case: no case is named {name!r}; {suggest(name, known)}")
        if item_of(text) and not known[name].has_items:
            raise InputError(f"--case {text}: {name} has no items() to choose from")
    for name in routes:
        if name != ENV and name not in registry.by_name():
            raise InputError(f"--route: {registry.unknown(name)}")


def _has_options(chosen: Mapping[str, Option], wanted: Mapping[str, Sequence[str]]) -> bool:
    for key, values in wanted.items():
        # The flag's value was split at commas, and an option's own value may hold one.
        text = as_text(chosen.get(key))
        if text not in values and [part.strip() for part in text.split(",")] != list(values):
            return False
    return True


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
    chosen = [route for route in others if _is_wanted(route, matrix, case, only)]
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
