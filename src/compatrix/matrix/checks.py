"""A check: one case, with one set of options, along one route."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from packaging.requirements import Requirement

from compatrix.errors import InputError, suggest
from compatrix.matrix import routes
from compatrix.matrix.cases import Case
from compatrix.matrix.header import Option
from compatrix.matrix.model import Matrix
from compatrix.matrix.names import requirement_name
from compatrix.matrix.nodes import as_text
from compatrix.matrix.routes import Route
from compatrix.matrix.suite import names_torch


@dataclass(frozen=True, eq=False)
class Check:
    case: Case
    options: Mapping[str, Option]
    route: Route

    @property
    def key(self) -> tuple[str, str, str]:
        return self.case.name, json.dumps(self.options, sort_keys=True), self.route.name

    @property
    def is_reference(self) -> bool:
        return self.route == routes.reference(self.case.kind)

    def needs(self, pins: Mapping[str, str]) -> tuple[str, ...]:
        """Its requirements in a cell. An axis overrides a header's pin."""
        needs = set()
        for text in (*self.case.needs, *self.route.needs):
            name = requirement_name(text)
            if name == "onnxruntime" and "onnxruntime-gpu" in pins:
                continue
            if name == "onnxruntime" and self.options.get("device") == "cuda" and name not in pins:
                text = "onnxruntime-gpu"
            if name in pins and text != name:
                extras = ",".join(sorted(Requirement(text).extras))
                text = f"{name}[{extras}]" if extras else name
            needs.add(text)
        return tuple(sorted(needs))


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
        if name not in (routes.ENV, *routes.ROUTES):
            raise InputError(f"--route: unknown route {name!r}; {suggest(name, routes.ROUTES)}")
    checks = [
        Check(case, chosen, route)
        for case in matrix.cases
        if not names or case.name in names
        for chosen in case.option_sets()
        if all(as_text(chosen.get(key)) in values for key, values in (options or {}).items())
        for route in _routes(matrix, case, only_routes)
    ]
    if not checks and (only_routes or options) and routes.ENV not in only_routes:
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
