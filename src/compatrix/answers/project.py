"""The project in a folder, and a first matrix for it."""

import os
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from compatrix.config.environments.spec import nearest_python
from compatrix.config.nodes import wrap
from compatrix.config.paths import is_project, read_project, recipe_file
from compatrix.config.projects.description import Description, TestCommand
from compatrix.config.projects.python import describe_folder
from compatrix.config.projects.recipe import describe_recipe
from compatrix.errors import InputError
from compatrix.model import axes
from compatrix.model.conda_names import pypi_name
from compatrix.model.environment import Environment
from compatrix.model.markers import holds, sources_for
from compatrix.model.matrix import Matrix
from compatrix.model.words import listed
from compatrix.sources.protocol import Refused
from compatrix.sources.pypi.projects import wheel_of
from compatrix.sources.pypi.settings import read_settings
from compatrix.sources.registry import open_source
from compatrix.system import cache, machine

MAX_AXES = 6
MAX_MODELS = 5
#: The dependencies whose releases most often change what a model does.
_FIRST = (
    "torch",
    "onnx",
    "onnxruntime",
    "onnxscript",
    "numpy",
    "protobuf",
    "sympy",
    "transformers",
)


def describe(path: Path) -> Description:
    """`path` is a project's or a feedstock's folder, or a file such as pyproject.toml in one."""
    if not path.exists():
        raise InputError(f"{path}: no such folder")
    root = path.resolve() if path.is_dir() else path.resolve().parent
    recipe = recipe_file(root)
    if recipe and (not is_project(root) or path.name == recipe.name):
        return describe_recipe(root, recipe, machine.PYTHON)
    return describe_folder(root, _built_metadata)


def _built_metadata(root: Path, environment: Environment) -> str:
    """From the wheel that a run would build anyway."""
    with cache.in_use():
        try:
            wheel = wheel_of(
                read_project(wrap(".", str(root)), root),
                machine.PYTHON,
                read_settings(root, (), environment),
            )
        except Refused as refused:
            raise InputError(f"{root}: the project does not build: {refused.cause}") from None
        with zipfile.ZipFile(wheel) as archive:
            name = min(
                (n for n in archive.namelist() if n.endswith(".dist-info/METADATA")), key=len
            )
            return archive.read(name).decode()


def direct_dependencies(project: Description, platform: str, python: str) -> list[Requirement]:
    """Those that an axis can vary. A name that stands twice has to meet both specifiers."""
    found: dict[str, Requirement] = {}
    off_index = _off_index(project, platform, python)
    for one in project.dependencies:
        if (
            one.name not in off_index
            and axes.is_package(one.name)
            and holds(one.marker, platform, python)
        ):
            found.setdefault(one.name, Requirement(one.name)).specifier &= one.specifier
    return list(found.values())


def _off_index(project: Description, platform: str, python: str) -> set[str]:
    """The dependencies that come from a folder, a repository or a URL."""
    sources = sources_for(project.environment.sources, platform, python)
    names = set()
    for one in project.dependencies:
        source = sources.get(one.name)
        if holds(one.marker, platform, python) and (one.url or (source and source.url)):
            names.add(one.name)
    return names


def is_published(project: Description) -> bool:
    """Whether conda-forge has the version that the recipe builds."""
    releases = open_source("conda-forge", Matrix(project.root, {})).releases(
        pypi_name(project.name)
    )
    wanted = SpecifierSet(f"=={project.version}")
    return any(wanted.contains(release.version, prereleases=True) for release in releases)


def first_matrix(project: Description) -> tuple[dict[str, Any], list[str]]:
    """The keys of a matrix.yaml in the project's folder, and what was chosen, in words."""
    python = nearest_python(project.requires_python, machine.PYTHON, str(project.root))
    dependencies = direct_dependencies(project, machine.subdir(), python)
    # What a project overrides is its own choice, which an axis would undo.
    dependencies = [one for one in dependencies if one.name not in project.environment.overridden]
    ranked = sorted(dependencies, key=lambda one: one.name not in _FIRST)
    varied = {one.name: _ends(one, project) for one in ranked[:MAX_AXES]}
    models = _distinct_stems(project.models)
    said = []
    if varied:
        said.append(
            f"axes: {listed(varied)}; all at their lowest in one cell, and newest in another"
        )
    if len(ranked) > MAX_AXES:
        said.append(f"left to the solver: {listed(one.name for one in ranked[MAX_AXES:])}")
    off_index = _off_index(project, machine.subdir(), python)
    if off_index:
        said.append(f"no axis, as they come from no index: {listed(sorted(off_index))}")
    if models and "onnxruntime" not in {*varied, *off_index}:
        # Older releases cannot be imported beside numpy 2.
        varied["onnxruntime"] = ["1.20", "latest"]
        said.append("axis: onnxruntime 1.20 and the latest, for the model files")
    fixed = {"source": ["conda-forge"]} if project.recipe else {}
    keys: dict[str, Any] = {"axes": {**fixed, "python": [python], **varied}}
    if len(varied) > 1:
        keys["zip"] = [list(varied)]

    if project.recipe and is_published(project):
        keys["packages"] = [f"{pypi_name(project.name)}=={project.version}"]
        said.append(f"installs: the published {project.name} {project.version}; nothing is built")
    elif project.recipe:
        keys["recipe"] = os.path.relpath(project.recipe, project.root)
        said.append(f"installs: {project.name} {project.version}, built from the recipe")
    elif project.is_package:
        keys["packages"] = ["."]
        said.append(f"installs: {project.name}, from this folder")
    for path in project.lists:
        keys.setdefault("packages", []).append(str(path.relative_to(project.root)))
        said.append(f"installs: the requirements of {path.relative_to(project.root)}")

    keys["cases"] = [_as_case(test) for test in project.tests]
    for test in project.tests:
        needs = f", with {listed(test.needs)}" if test.needs else ""
        said.append(f"case: {' '.join(' '.join(test.words).split())[:100]}{needs}")
    paths = [str(path.relative_to(project.root)) for path in models[:MAX_MODELS]]
    keys["cases"] += paths
    if paths:
        more = len(project.models) - len(paths)
        said.append(f"cases: {listed(paths)}" + (f"; {more} more are left out" if more else ""))
    if not keys["cases"]:
        said.append("no test or model file was found, so a cell only installs and imports")
    return keys, [*said, *project.notes]


def _ends(dependency: Requirement, project: Description) -> list[str]:
    """`auto` is the newest that the project allows. `latest` would only conflict with its cap."""
    clauses = list(dependency.specifier)
    is_pinned = len(clauses) == 1 and clauses[0].operator == "==" and "*" not in clauses[0].version
    if is_pinned and not project.is_package and not project.recipe:
        # An application's pin binds nobody, and its question is whether it can upgrade.
        return [axes.exact(clauses[0].version), "latest"]
    for constraint in map(Requirement, project.environment.constraints):
        if constraint.name == dependency.name:
            clauses += constraint.specifier
    is_capped = any(clause.operator in ("<", "<=", "==", "===", "~=") for clause in clauses)
    return ["lowest", "auto" if is_capped else "latest"]


def _distinct_stems(paths: Sequence[Path]) -> list[Path]:
    """A case is named after its file, and two may not share a name."""
    by_stem: dict[str, Path] = {}
    for path in paths:
        by_stem.setdefault(path.stem, path)
    return list(by_stem.values())


def _as_case(test: TestCommand) -> dict[str, Any]:
    case: dict[str, Any] = {"name": test.name, "run": list(test.words)}
    if test.needs:
        case["dependencies"] = list(test.needs)
    return case
