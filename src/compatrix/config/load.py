"""From matrix.yaml and the command line to a Matrix."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from compatrix.config.axes import (
    axis_name,
    axis_value,
    read_axes,
    read_date,
    read_selector,
    read_zip,
)
from compatrix.config.environments.expanding import file_named, implied_axes, with_file
from compatrix.config.header import read_requirement
from compatrix.config.labels import without_labels
from compatrix.config.matrix_file import changes_environment, read_keys
from compatrix.config.nodes import ABSENT, Node, wrap
from compatrix.config.overrides import Overrides, origin_of
from compatrix.config.patches import read_patches
from compatrix.config.paths import (
    is_path,
    read_channel,
    read_location,
    read_project,
    read_recipe,
    with_builtin_patch,
)
from compatrix.config.projects.installing import pyproject_named, with_projects, with_scripts
from compatrix.config.suite import with_cases
from compatrix.errors import InputError, suggest
from compatrix.model.axes import FIXED, Axis, Range, is_package
from compatrix.model.cards import capability_of
from compatrix.model.environment import Choice
from compatrix.model.expand import expand_makers
from compatrix.model.keys import CELL_ROUTES, LINK
from compatrix.model.known import Known
from compatrix.model.matrix import Matrix
from compatrix.model.names import package_name
from compatrix.routes import registry
from compatrix.system import machine

_KNOWN_KEYS = ("case", "when", "route", "options", "outcome", "cause", "link")
_KNOWN_OUTCOMES = (
    *("fail", "mismatch", "crash", "timeout", "flaky"),
    *("blocked", "conflict", "unavailable", "unsupported", "not-run"),
)


def load(file: Path | None, profile: str | None = None, given: Overrides | None = None) -> Matrix:
    given = given or Overrides()
    root = file.resolve().parent if file else Path.cwd()
    keys, axes = read_keys(file, profile)
    axes |= read_axes(wrap(dict(given.axes), "--axis"))

    def items(key: str) -> list[Node]:
        return keys.get(key, ABSENT).items()

    entries = []
    for node in items("packages"):
        if not (given.has_environment and file_named(node, root)):
            entries.append((node, root))
    entries += [(wrap(text, "--with"), Path.cwd()) for text in given.packages]
    packages, files, pyprojects = [], [], []
    for node, base in entries:
        pyproject, path = pyproject_named(node, base), file_named(node, base)
        if pyproject:
            pyprojects.append(pyproject)
        elif path:
            files.append(path)
        else:
            packages.append((node, base))
    origin = origin_of(file, profile, given)
    if profile and changes_environment(keys, profile):
        origin = replace(origin, profile_changes_environment=True)
    platform = str({**_default_axes(), **axes}["platform"].values[0])
    implied = implied_axes(files, platform, given.choice)
    if "source" in axes:
        # The file's CUDA is that of its conda builds.
        implied.pop("cuda", None)
    matrix = Matrix(
        root=root,
        axes={**_default_axes(), **implied, **axes},
        file=file,
        profile=profile,
        origin=origin,
        exclude=tuple(map(read_selector, items("exclude"))),
        packages=tuple(read_requirement(node) for node, _ in packages if not is_path(node)),
        projects=tuple(read_project(node, base) for node, base in packages if is_path(node)),
        indexes=tuple(read_location(node, root) for node in items("indexes")),
        channels=tuple(read_channel(node, root) for node in items("channels")),
        as_of=read_date(keys["as-of"]) if items("as-of") else None,
        env=_variables(keys.get("env", ABSENT)),
        recipes=tuple(read_recipe(node, root) for node in items("recipe")),
        patches=read_patches([with_builtin_patch(node) for node in items("patches")], root),
        relax=tuple(sorted({package_name(name) for name in given.relax})),
        routes=tuple(map(_route_name, items("routes"))),
        gpus=read_cards(wrap(list(given.gpus), "--gpu").items() or items("gpus")),
        known=tuple(map(_known, items("known"))),
    )
    matrix = replace(
        matrix,
        zip=read_zip(items("zip"), matrix.axes, {package_name(name) for name in given.axes}),
        include=tuple(_included(node, matrix.axes) for node in items("include")),
        baseline=_values(keys.get("baseline", ABSENT)) | _given_baseline(given),
    )
    matrix = _with_makers(matrix, keys.get("made-with", ABSENT), given)
    _check_names(matrix, keys)
    for path in files:
        matrix = with_file(matrix, path, given.choice)
    matrix = with_projects(matrix, pyprojects)
    if given.choice != Choice() and not (given.has_environment or matrix.environment.spare):
        raise InputError(f"{given.choice.flags()[0]} chooses from a lock file, and none is given")
    matrix = with_scripts(with_cases(matrix, keys, given))
    if given.has_environment:
        return matrix
    return without_labels(matrix)


def _default_axes() -> dict[str, Axis]:
    defaults = {
        "source": "pypi",
        "platform": machine.subdir(),
        "python": machine.PYTHON,
        "cuda": "default",
    }
    return {name: Axis((value,), is_default=True) for name, value in defaults.items()}


def _given_baseline(given: Overrides) -> dict[str, str]:
    for name, values in given.baseline.items():
        if len(values) > 1:
            raise InputError(f"--baseline {name}: a baseline has one value, not {len(values)}")
    return _values(wrap({name: values[0] for name, values in given.baseline.items()}, "--baseline"))


def _with_makers(matrix: Matrix, node: Node, given: Overrides) -> Matrix:
    """A maker takes nothing from the cell's axes, so that one export serves every cell."""
    axes = read_axes(node) | read_axes(wrap(dict(given.made_with), "--made-with"))
    if not axes:
        return matrix
    matrix = replace(matrix, made_with={**_default_axes(), **axes})
    if any(isinstance(value, Range) for axis in axes.values() for value in axis.values):
        # Only the index can say what a range holds, so that is left to the resolver.
        return matrix
    return replace(matrix, makers=tuple(expand_makers(matrix, lambda *_: [])))


def _route_name(node: Node) -> str:
    if node.text().lower() not in (LINK, *registry.by_name()):
        raise node.error(registry.unknown(node.text()))
    return node.text().lower()


def read_cards(nodes: list[Node]) -> tuple[str, ...]:
    for node in nodes:
        try:
            capability_of(node.text())
        except ValueError as error:
            raise node.error(str(error)) from None
    return tuple(node.text() for node in nodes)


def _variables(node: Node) -> dict[str, str]:
    variables = {}
    for name, child in node.mapping().items():
        variables[name] = child.text(empty=True)
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or "\0" in variables[name]:
            raise child.error("not a valid environment variable")
    return variables


def _values(node: Node) -> dict[str, str]:
    named = {axis_name(key, child): child for key, child in node.mapping().items()}
    return {axis: axis_value(axis, child) for axis, child in named.items()}


def _included(node: Node, axes: Mapping[str, Axis]) -> dict[str, str]:
    """An axis that the entry leaves out has its only value, or else its default."""
    values = _values(node)
    if not values:
        raise node.error("an included cell needs at least one axis")
    for name, axis in axes.items():
        first = axis.values[0]
        is_single = len(axis.values) == 1 and isinstance(first, str)
        if is_single or name in FIXED:
            values.setdefault(name, str(first))
        elif is_package(name):
            values.setdefault(name, "auto")
    return values


def _check_names(matrix: Matrix, keys: Mapping[str, Node]) -> None:
    named = list(matrix.axes)
    for selector in matrix.exclude:
        if not selector.wanted:
            raise InputError(f"{selector.where}: an empty selector would exclude every cell")
        for name in selector.wanted:
            # A profile may take away an axis that the shared `exclude` names.
            if name not in named and matrix.profile is None:
                raise InputError(
                    f"{selector.where}: {name!r} is not an axis; {suggest(name, named)}"
                )
    for name in matrix.baseline:
        if name not in matrix.axes:
            node = keys.get("baseline", Node(None, "--baseline"))
            raise node.error(f"{name!r} is not an axis; {suggest(name, matrix.axes)}")
    if "conda-forge" not in matrix.sources:
        advice = "needs `source: [conda-forge]` among the axes"
        for name, axis in matrix.axes.items():
            if name.startswith("variant."):
                raise InputError(f"{axis.where}: {advice}")
        if matrix.recipes:
            raise keys["recipe"].error(advice)


def _known(node: Node) -> Known:
    written = node.mapping(_KNOWN_KEYS)
    if not written.keys() - {"link"}:
        raise node.error("would cover every failure; name a case, a route, `when` or a cause")
    keys = dict.fromkeys(_KNOWN_KEYS, Node(None, node.place)) | written
    return Known(
        cases=tuple(name.removeprefix("builtin:") for name in keys["case"].texts()),
        when=read_selector(keys["when"]),
        routes=keys["route"].choices("route", (*CELL_ROUTES, *registry.by_name())),
        options={name: values.texts() for name, values in keys["options"].mapping().items()},
        outcomes=keys["outcome"].choices("outcome", _KNOWN_OUTCOMES),
        cause=keys["cause"].pattern() if "cause" in written else None,
        link=keys["link"].text() if "link" in written else None,
        where=node.where,
    )
