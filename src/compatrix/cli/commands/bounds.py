"""Measure the versions of each dependency on which a project's tests pass."""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packaging.requirements import Requirement

from compatrix.answers.bounds.answer import bounds
from compatrix.answers.project import describe, direct_dependencies, first_matrix
from compatrix.answers.session import Session
from compatrix.answers.trials import Trials
from compatrix.cli import asking, flags
from compatrix.cli.progress import Progress
from compatrix.cli.selection import select_checks
from compatrix.config.cases import read_cases
from compatrix.config.load import load
from compatrix.config.nodes import wrap
from compatrix.config.overrides import DEFAULT_FILE
from compatrix.config.projects.description import Description
from compatrix.errors import InputError, suggest
from compatrix.model import axes
from compatrix.model.cell import Cell
from compatrix.model.environment import Environment
from compatrix.model.matrix import Matrix
from compatrix.model.names import package_name


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    text = "a project's or a feedstock's folder (default: this one); `-- COMMAND` names its tests"
    add("project", nargs="?", type=Path, default=Path(), metavar="PROJECT", help=text)
    add("--package", action="append", default=[], metavar="PKG", help="only this dependency")
    flags.add_matrix(parser, relax=False)
    flags.add_selection(parser)
    flags.add_output(parser)
    flags.add_running(parser)


def run(arguments: argparse.Namespace) -> int:
    project = describe(arguments.project)
    if not project.dependencies:
        raise InputError(f"{arguments.project}: no project or recipe there declares a dependency")
    matrix = _matrix(arguments, project)
    given = _held(arguments)
    with Progress() as progress:
        checks = select_checks(arguments, matrix)
        if not checks:
            raise InputError(f"{arguments.project}: no test was found; give `-- COMMAND`")
        trials = Trials(matrix, flags.resumable_options(arguments, matrix), progress, checks)
        # The newest of the matrix's cells, with the dependencies left to the solver.
        newest = asking.cells(arguments, trials)[-1]
        every = direct_dependencies(project, newest.axes["platform"], newest.axes["python"])
        free = {one.name for one in every} - given
        asking.refuse_only(arguments, free)
        base = Cell.of({axis: value for axis, value in newest.axes.items() if axis not in free})
        varied = []
        for one in every:
            if one.name in free:
                varied.append(one)
        searched = _chosen(varied, arguments.package)
        answer = bounds(
            Session(trials), base, project, varied, searched, other_pythons="python" not in given
        )
    return asking.print_answer(arguments, answer)


def _held(arguments: argparse.Namespace) -> set[str]:
    """The axes that `--axis` holds still."""
    held = set()
    for text, values in flags.overrides(arguments).axes.items():
        name = package_name(text)
        if name in map(package_name, arguments.package):
            raise InputError(f"--axis {name}: --package searches its versions; leave one out")
        if len(values) > 1:
            raise InputError(f"--axis {name}: the search starts from one cell; give one value")
        held.add(name)
    return held


def _chosen(dependencies: Sequence[Requirement], texts: Sequence[str]) -> list[Requirement]:
    known = [one.name for one in dependencies]
    names = [package_name(text) for text in texts]
    for name in names:
        if name not in known:
            raise InputError(f"--package: {name} is no direct dependency; {suggest(name, known)}")
    if not dependencies:
        raise InputError("no dependency is left to search, on this platform and with these --axis")
    return [one for one in dependencies if not names or one.name in names]


def _matrix(arguments: argparse.Namespace, project: Description) -> Matrix:
    """The project's matrix.yaml, or else the one that `init` would write."""
    given = flags.overrides(arguments)
    file = arguments.matrix or arguments.project / DEFAULT_FILE
    if arguments.matrix or file.is_file():
        matrix = load(file, arguments.profile, given)
        missing = _missing(project, matrix)
        if missing:
            whole = replace(given, packages=[*given.packages, *missing])
            matrix = load(file, arguments.profile, whole)
    else:
        keys, _ = first_matrix(project)
        fixed = {}
        for name, values in keys["axes"].items():
            if name in axes.FIXED:
                fixed[name] = values
        packages = keys.get("packages", []) if project.recipe else _entries(project)
        whole = replace(given, axes={**fixed, **given.axes}, packages=[*packages, *given.packages])
        matrix = load(None, arguments.profile, whole)
        if not given.command:
            nodes = wrap(keys["cases"], str(project.root)).items()
            matrix = replace(matrix, cases=read_cases(nodes, project.root))
        if project.recipe and "recipe" in keys:
            matrix = replace(matrix, recipes=(project.recipe,))
    return matrix


def _entries(project: Description) -> list[str]:
    """What installs the project, as `--with` takes it."""
    paths = [project.root, *project.lists] if project.is_package else project.lists
    return [str(path) for path in paths]


def _missing(project: Description, matrix: Matrix) -> list[str]:
    """A matrix.yaml need not name the project, or say where its dependencies come from."""
    if project.is_package:
        is_named = any(one.path == project.root for one in matrix.projects)
        return [] if is_named else [str(project.root)]
    if matrix.environment == Environment():
        return _entries(project)
    return []
