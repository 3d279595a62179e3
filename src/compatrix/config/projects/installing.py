"""A project among `packages` brings what it says about where its dependencies come from."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from compatrix.config.header import header_table
from compatrix.config.nodes import Node
from compatrix.config.paths import locate
from compatrix.config.projects.declared import (
    Declared,
    checked_pyproject,
    is_virtual,
    read_declared,
    requirement_at,
    uses_poetry,
)
from compatrix.errors import InputError, suggest
from compatrix.model.environment import Environment, Project
from compatrix.model.matrix import Matrix
from compatrix.model.names import package_name

_PYPROJECT = re.compile(r"(?:(?:-r|--requirement)[=\s]*)?((?:.*/)?pyproject\.toml)(\[[\w, -]+\])?")


def pyproject_named(node: Node, folder: Path) -> Project | None:
    """An entry such as `pyproject.toml[gpu]` stands for the project's dependencies alone."""
    match = _PYPROJECT.fullmatch(node.text())
    if not match or "://" in node.text():
        return None
    return Project(locate(replace(node, value=match[1]), folder).parent, match[2] or "", "")


def with_projects(matrix: Matrix, only_dependencies: Sequence[Project] = ()) -> Matrix:
    """With the sources of its projects. One that is no package gives way to its dependencies."""
    projects, packages = [], list(matrix.packages)
    environment = Environment()
    for project in (*matrix.projects, *only_dependencies):
        pyproject = checked_pyproject(project.path)
        declared = read_declared(project.path, pyproject)
        extras = [package_name(name) for name in re.findall(r"[\w-]+", project.extras)]
        if project in only_dependencies or is_virtual(pyproject):
            packages += _dependencies(project.path, declared, extras)
        else:
            projects.append(project)
        if declared:
            _, extras = declared.of_extras(extras)
        environment = environment_of(project.path, extras, matrix.root).joined(environment)
    return replace(
        matrix,
        packages=tuple(packages),
        projects=tuple(projects),
        environment=environment.joined(matrix.environment),
    )


def with_scripts(matrix: Matrix) -> Matrix:
    """With the sources and indexes that the cases' headers give to `uv run`."""
    environment = matrix.environment
    for case in matrix.cases:
        header = header_table(case.source, str(case.path)) if "tool.uv" in case.source else {}
        if "uv" in header.get("tool", {}):
            from compatrix.config.projects.uv import script_environment

            environment = script_environment(case.path, header).joined(environment)
    return replace(matrix, environment=environment)


def environment_of(root: Path, extras: Collection[str], matrix_root: Path) -> Environment:
    """A project's sources, indexes, constraints and overrides."""
    pyproject = checked_pyproject(root)
    if not pyproject:
        return Environment()
    # Most matrices name no project, and the readers take a while to import.
    from compatrix.config.projects.uv import uv_environment

    environment = uv_environment(root, extras, matrix_root)
    if uses_poetry(pyproject):
        from compatrix.config.projects.poetry import poetry_environment

        environment = poetry_environment(root, extras).joined(environment)
    return environment


def _dependencies(root: Path, declared: Declared | None, extras: Sequence[str]) -> list[str]:
    place = root / "pyproject.toml"
    if declared is None:
        raise InputError(f"{place}: it does not list its dependencies; name a requirements file")
    known = [package_name(name) for name in declared.extras]
    for extra in extras:
        if extra not in known:
            raise InputError(f"{place}: it has no extra {extra}; {suggest(extra, known)}")
    texts = [str(requirement_at(text, str(place))) for text in declared.of_extras(extras)[0]]
    return [*map(str, declared.dependencies), *texts]
