"""Which checks a matrix runs in each cell."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from compatrix.config.suite import names_torch
from compatrix.errors import InputError, suggest
from compatrix.model import route as routes
from compatrix.model.case import Case, as_text
from compatrix.model.check import Check
from compatrix.model.keys import ENV
from compatrix.model.matrix import Matrix
from compatrix.model.route import Route


def checks_of(
    matrix: Matrix,
    names: Sequence[str] = (),
    only_routes: Sequence[str] = (),
    options: Mapping[str, Sequence[str]] | None = None,
) -> list[Check]:
    """What runs in each cell, narrowed by `--case`, `--route` and `--option`."""
    known = [case.name for case in matrix.cases]
    for name in names:
        if name not in known:
            raise InputError(f"--case: no case is named {name!r}; {suggest(name, known)}")
    for name in only_routes:
        if name not in (ENV, *routes.ROUTES):
            raise InputError(f"--route: unknown route {name!r}; {suggest(name, routes.ROUTES)}")
    checks = [
        Check(case, chosen, route)
        for case in matrix.cases
        if not names or case.name in names
        for chosen in case.option_sets()
        if all(as_text(chosen.get(key)) in values for key, values in (options or {}).items())
        for route in _routes(matrix, case, only_routes)
    ]
    if not checks and (only_routes or options) and ENV not in only_routes:
        raise InputError("the selection matches no check; see `compatrix list --cases`")
    return checks


def _routes(matrix: Matrix, case: Case, only: Sequence[str]) -> list[Route]:
    reference, *others = routes.of_kind(case.kind)
    asked = only or matrix.routes
    between = bool(matrix.baseline) and case.kind in ("model", "graph")
    between = between and (not only or routes.BASELINE in only)
    if only and not between and not {route.name for route in (reference, *others)} & set(only):
        return []
    chosen = [reference]
    if between:
        chosen.append(
            replace(routes.ROUTES[routes.BASELINE], kind=case.kind, needs=reference.needs)
        )
    for route in others:
        if any(names and route.name not in names for names in (asked, case.header.routes)):
            continue
        # Unless it is asked for by name, a route does not bring torch to a matrix without it.
        if asked or "torch" not in route.needs or case.needs_torch or names_torch(matrix):
            chosen.append(route)
    return chosen
