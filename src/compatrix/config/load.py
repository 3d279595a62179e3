"""From matrix.yaml and the command line to a Matrix."""

import re
import sys
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from compatrix.config.axes import axis_name, axis_value, read_axes, read_date
from compatrix.config.header import read_requirement
from compatrix.config.known import read_known
from compatrix.config.labels import without_labels
from compatrix.config.locations import (
    is_path,
    read_channel,
    read_location,
    read_project,
    read_recipe,
    with_builtin_patch,
)
from compatrix.config.nodes import ABSENT, Node, wrap
from compatrix.config.overrides import Overrides, as_arguments
from compatrix.config.patches import read_patches
from compatrix.config.selectors import read_selector
from compatrix.config.suite import with_cases
from compatrix.config.yamlfile import read_documents
from compatrix.errors import InputError, suggest
from compatrix.model.axes import FIXED, Axis, Range, is_package
from compatrix.model.expand import expand_makers
from compatrix.model.matrix import Matrix
from compatrix.model.names import package_name
from compatrix.routes import registry
from compatrix.system import machine

KEYS = (
    *("axes", "zip", "exclude", "include", "packages", "indexes", "channels", "as-of", "env"),
    *("recipe", "patches", "cases", "tags", "routes", "baseline", "made-with", "known"),
)


def load(file: Path | None, profile: str | None = None, given: Overrides | None = None) -> Matrix:
    given = given or Overrides()
    root = file.resolve().parent if file else Path.cwd()
    keys, axes = _read(file, profile)
    axes |= read_axes(wrap(dict(given.axes), "--axis"))

    def items(key: str) -> list[Node]:
        return keys.get(key, ABSENT).items()

    packages = [(node, root) for node in items("packages")]
    packages += [(wrap(text, "--with"), Path.cwd()) for text in given.packages]
    matrix = Matrix(
        root=root,
        axes={**_default_axes(), **axes},
        file=file,
        profile=profile,
        command=tuple(given.command),
        arguments=as_arguments(file, profile, given),
        exclude=tuple(read_selector(node) for node in items("exclude")),
        packages=tuple(read_requirement(node) for node, _ in packages if not is_path(node)),
        projects=tuple(read_project(node, base) for node, base in packages if is_path(node)),
        indexes=tuple(read_location(node, root) for node in items("indexes")),
        channels=tuple(read_channel(node, root) for node in items("channels")),
        as_of=read_date(keys["as-of"]) if items("as-of") else None,
        env=_variables(keys.get("env", ABSENT)),
        recipes=tuple(read_recipe(node, root) for node in items("recipe")),
        patches=read_patches([with_builtin_patch(node) for node in items("patches")], root),
        relax=tuple(sorted({package_name(name) for name in given.relax})),
        routes=tuple(node.choice("route", registry.by_name()) for node in items("routes")),
        known=tuple(read_known(node) for node in items("known")),
    )
    matrix = replace(
        matrix,
        zip=_zip(items("zip"), matrix.axes, {package_name(name) for name in given.axes}),
        include=tuple(_included(node, matrix.axes) for node in items("include")),
        baseline=_values(keys.get("baseline", ABSENT)) | _given_baseline(given),
    )
    matrix = _with_makers(matrix, keys.get("made-with", ABSENT), given)
    _check_names(matrix, keys)
    return without_labels(with_cases(matrix, keys, given))


def _default_axes() -> dict[str, Axis]:
    defaults = {
        "source": "pypi",
        "platform": machine.subdir(),
        "python": f"3.{sys.version_info.minor}",
        "cuda": "default",
    }
    return {name: Axis((value,)) for name, value in defaults.items()}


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


def _read(file: Path | None, profile: str | None) -> tuple[dict[str, Node], dict[str, Axis]]:
    if file is None:
        if profile:
            raise InputError(f"--profile {profile}: there is no matrix.yaml to take it from")
        return {}, {}
    documents = [node for node in read_documents(file) if node.value is not None]
    if len(documents) > 1:
        raise documents[1].error("a second YAML document; a matrix file holds one")
    top = documents[0] if documents else Node(None, str(file))
    # A key that starts with x- or a dot is a place to keep anchors.
    kept = {k: v for k, v in top.mapping().items() if not k.startswith(("x-", "."))}
    keys = Node(kept, top.place).mapping((*KEYS, "profiles"))
    if "axes" not in keys:
        raise top.error("needs `axes:`, as in `axes: {torch: [2.5.1, latest]}`")
    for name, node in keys["axes"].mapping().items():
        if name in (*KEYS, "profiles") and name != "as-of":
            raise node.error("this key belongs beside `axes:`; indent it less")
    axes = read_axes(keys["axes"])
    profiles = {k: v.mapping(KEYS) for k, v in keys.get("profiles", ABSENT).mapping().items()}
    if profile is not None:
        if profile not in profiles:
            raise InputError(
                f"{file}: no profile is named {profile!r}; {suggest(profile, profiles)}"
            )
        changed = profiles[profile].get("axes", ABSENT)
        # In a profile, `torch: []` takes the axis away.
        for key, child in changed.mapping().items():
            if not child.items():
                axes.pop(axis_name(key, child), None)
        named = {key: child for key, child in changed.mapping().items() if child.items()}
        axes |= read_axes(Node(named, changed.place))
        keys = keys | profiles[profile]
    return keys, axes


def _variables(node: Node) -> dict[str, str]:
    for name, child in node.mapping().items():
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) or "\0" in child.text(empty=True):
            raise child.error("not a valid environment variable")
    return {name: child.text(empty=True) for name, child in node.mapping().items()}


def _zip(
    nodes: list[Node], axes: Mapping[str, Axis], replaced: set[str]
) -> tuple[tuple[str, ...], ...]:
    if nodes and all(isinstance(node.value, str) for node in nodes):
        nodes = [replace(nodes[0], value=nodes)]
    groups, seen = [], set()
    for node in nodes:
        names = [axis_name(item.text(), item) for item in node.items()]
        for name in names:
            if name not in axes:
                raise node.error(f"{name!r} is not an axis; {suggest(name, axes)}")
            if name in seen:
                raise node.error(f"{name!r} is zipped twice")
            seen.add(name)
        if len({len(axes[name].values) for name in names}) > 1:
            # An axis given on the command line leaves a group that it no longer fits.
            names = [name for name in names if name not in replaced]
        lengths = {name: len(axes[name].values) for name in names}
        if len(set(lengths.values())) > 1:
            counts = ", ".join(f"{name} has {length}" for name, length in lengths.items())
            raise node.error(f"zipped axes need the same number of values, but {counts}")
        if any(not isinstance(value, str) for name in names for value in axes[name].values):
            raise node.error("a range cannot be zipped; list its versions")
        if names:
            groups.append(tuple(names))
    return tuple(groups)


def _values(node: Node) -> dict[str, str]:
    named = {axis_name(key, child): child for key, child in node.mapping().items()}
    return {axis: axis_value(axis, child) for axis, child in named.items()}


def _included(node: Node, axes: Mapping[str, Axis]) -> dict[str, str]:
    """An axis that the entry leaves out has its only value, or else its default."""
    values = _values(node)
    if not values:
        raise node.error("an included cell needs at least one axis")
    for name, axis in axes.items():
        only = axis.values[0]
        if name not in values and len(axis.values) == 1 and isinstance(only, str):
            values[name] = only
        elif name not in values and is_package(name):
            values[name] = "auto"
        elif name not in values and name in FIXED:
            values[name] = str(only)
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
    sources = {*matrix.axes["source"].values, *(cell["source"] for cell in matrix.include)}
    if "conda-forge" not in sources:
        places = [axis.where for name, axis in matrix.axes.items() if name.startswith("variant.")]
        for place in [*places, *(keys["recipe"].where for _ in matrix.recipes)]:
            raise InputError(f"{place}: needs `source: [conda-forge]` among the axes")
